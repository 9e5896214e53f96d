#pragma once

#include "pipeline/frame/frame.h"
#include "pipeline/instrument/fields.h"

namespace nightjar {

// Whether the frame is a bias, dark or flat of floats, of which the header may not tell all.
bool HoldsFloatCalibration(const RawFrame& frame);

// Judges such a frame by its pixels. A flat near 1 is a master, whatever header it kept, and values from
// 0 to 1 go back to ADU.
void JudgeFloatCalibration(const Fields& fields, RawFrame& frame);

// Takes any frame whose values run from 0 to 1 back to ADU, with a warning.
void UndoNormalising(const Fields& fields, RawFrame& frame);

}  // namespace nightjar
