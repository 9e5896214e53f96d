// The order of the steps between calibration and registration, for live and finished stacks alike.
#pragma once

#include "pipeline/steps/calibrate.h"

namespace nightjar {

// Sky, then cosmic rays, then (when asked) the stars.
void ReduceFrames(const ChainContext& context, Batch frames, bool find_stars);

}  // namespace nightjar
