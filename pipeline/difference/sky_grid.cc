#include "pipeline/difference/sky_grid.h"

#include <algorithm>

#include "pipeline/geometry/icrs.h"
#include "pipeline/geometry/inverse.h"

namespace nightjar::difference {
namespace {

// A polynomial runs away outside the image that it was fitted to, so there it keeps the shift that it had.
Point Undistorted(const SkyGrid& grid, Point pixel) {
  if (!grid.distortion) return pixel;
  const double margin = 128 + 0.05 * std::max(grid.size.width, grid.size.height);
  const Point near{std::clamp(pixel.x, -margin, grid.size.width + margin),
                   std::clamp(pixel.y, -margin, grid.size.height + margin)};
  const Point ideal = (*grid.distortion)(near);
  return {pixel.x + (ideal.x - near.x), pixel.y + (ideal.y - near.y)};
}

}  // namespace

SkyPosition SkyGrid::ToSky(Point pixel) const {
  return wcs.ToSky(Undistorted(*this, pixel));
}

Point SkyGrid::ToPixel(SkyPosition position) const {
  return Distorted(wcs.ToPixel(position));
}

Point SkyGrid::Distorted(Point ideal) const {
  return distortion ? Preimage([this](Point pixel) { return Undistorted(*this, pixel); }, ideal) : ideal;
}

SkyGrid SkyGrid::InIcrs() const {
  return {nightjar::InIcrs(wcs), distortion, size};
}

}  // namespace nightjar::difference
