#include "pipeline/astrometry/solution.h"

#include "pipeline/geometry/barycentre.h"
#include "pipeline/geometry/inverse.h"
#include "pipeline/registration/headers.h"

namespace nightjar::astrometry {

Point Solution::ToPixel(SkyPosition position) const {
  const Point ideal = wcs.ToPixel(position);
  return distortion ? Preimage(*distortion, ideal) : ideal;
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
  return frame.start ? JulianYear(*frame.middle()) : NAN;
}

}  // namespace nightjar::astrometry
