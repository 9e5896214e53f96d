#include "pipeline/astrometry/solution.h"

#include "pipeline/geometry/barycentre.h"
#include "pipeline/registration/headers.h"

namespace nightjar::astrometry {

Point Solution::ToPixel(SkyPosition position) const {
  const Point ideal = wcs.ToPixel(position);
  Point pixel = ideal;
  for (int round = 0; distortion && round < 20; ++round) {
    const Point reached = (*distortion)(pixel);
    pixel = {pixel.x + ideal.x - reached.x, pixel.y + ideal.y - reached.y};
    if (!(Distance(reached, ideal) > 1e-6)) break;
  }
  return pixel;
}

std::optional<SkyPosition> PointingOf(const FrameInfo& frame) {
  if (!frame.pointing || frame.equinox == 2000) return frame.pointing;
  return ToIcrs(*frame.pointing, {.system = frame.equinox < 1984 ? "FK4" : "FK5", .equinox = frame.equinox});
}

Hint HintOf(const FrameInfo& frame) {
  if (!frame.wcs) return {PointingOf(frame), frame.pixel_scale};
  // One detector of several may lie far from the pointing.
  return {ToIcrs(frame.wcs->ToSky(CentreOf(frame)), *frame.wcs), frame.pixel_scale};
}

double YearOf(const FrameInfo& frame) {
  return frame.start ? JulianYear(*frame.start + absl::Seconds(0.5 * frame.exposure.value_or(0))) : NAN;
}

}  // namespace nightjar::astrometry
