// The significance of a point source at each pixel of a difference.
#pragma once

#include "pipeline/difference/subtraction.h"

namespace nightjar::difference {

// Filters the difference and fills in the score, and what `match` says of scatter and depth. `variance` is
// what ShareVariance gives. Waits for the device.
void Score(Backend& backend, In<float> variance, Subtraction& subtraction);

}  // namespace nightjar::difference
