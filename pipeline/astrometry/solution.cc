#include "pipeline/astrometry/solution.h"

#include "pipeline/geometry/barycentre.h"
#include "pipeline/registration/headers.h"

namespace nightjar::astrometry {

Hint HintOf(const FrameInfo& frame) {
  if (!frame.wcs) return {frame.pointing, frame.pixel_scale};
  // One detector of several may lie far from the pointing.
  return {ToIcrs(frame.wcs->ToSky(CentreOf(frame)), *frame.wcs), frame.pixel_scale};
}

double YearOf(const FrameInfo& frame) {
  return frame.start ? JulianYear(*frame.start + absl::Seconds(0.5 * frame.exposure.value_or(0))) : NAN;
}

}  // namespace nightjar::astrometry
