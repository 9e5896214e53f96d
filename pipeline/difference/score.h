// The significance of a point source at each pixel of a difference.
#pragma once

#include <span>

#include "pipeline/difference/subtraction.h"
#include "pipeline/kernels/kernel_fit.h"

namespace nightjar::difference {

// Filters the difference and fills in the score, and what `match` says of scatter and depth. `shares` is
// what ShareVariance gives, and `points` are stars, the brightest first. Waits for the device.
void Score(Backend& backend, In<float> shares, std::span<const PointSource> points, Subtraction& subtraction);

}  // namespace nightjar::difference
