// From the numbers in a file to the counts that the engine expects, by header and pixels together.
#pragma once

#include "pipeline/frame/frame.h"
#include "pipeline/instrument/fields.h"

namespace nightjar {

// For a frame that has its layout and its pixels. Makes the values sums over the whole exposure without an
// added pedestal, finds their ceiling, and fills in `frame.values`.
void ReadValues(const Fields& fields, RawFrame& frame);

// Makes each value `factor` times itself, plus `offset`. Saturation levels are left to the caller.
void Rescale(double factor, double offset, RawFrame& frame);

}  // namespace nightjar
