#include "pipeline/difference/sky_grid.h"

#include <algorithm>

#include "pipeline/geometry/icrs.h"
#include "pipeline/geometry/measures.h"

namespace nightjar::difference {
namespace {

// A polynomial runs away outside the image that it was fitted to, so there it keeps the shift that it had.
Point ShiftByDistortion(const SkyGrid& grid, Point pixel) {
  if (!grid.distortion) return {};
  const double margin = 128 + 0.05 * std::max(grid.size.width, grid.size.height);
  const Point near{std::clamp(pixel.x, -margin, grid.size.width + margin),
                   std::clamp(pixel.y, -margin, grid.size.height + margin)};
  const Point ideal = (*grid.distortion)(near);
  return {ideal.x - near.x, ideal.y - near.y};
}

}  // namespace

SkyPosition SkyGrid::ToSky(Point pixel) const {
  const Point shift = ShiftByDistortion(*this, pixel);
  return wcs.ToSky({pixel.x + shift.x, pixel.y + shift.y});
}

Point SkyGrid::ToPixel(SkyPosition position) const {
  return Distorted(wcs.ToPixel(position));
}

Point SkyGrid::Distorted(Point ideal) const {
  Point pixel = ideal;
  for (int round = 0; distortion && round < 20; ++round) {
    const Point shift = ShiftByDistortion(*this, pixel), before = pixel;
    pixel = {ideal.x - shift.x, ideal.y - shift.y};
    if (!(Distance(pixel, before) > 1e-4)) break;
  }
  return pixel;
}

SkyGrid SkyGrid::InIcrs() const {
  return {nightjar::InIcrs(wcs), distortion, size};
}

}  // namespace nightjar::difference
