// The masters that a frame still needs, after what other programs have done to it.
#pragma once

#include "pipeline/calibration/matching.h"

namespace nightjar {

// Takes out of `choice` the masters that the frame has had, with the warnings about them, and those that are
// in another unit.
CalibrationChoice Remaining(CalibrationChoice choice, const FrameInfo& frame);

}  // namespace nightjar
