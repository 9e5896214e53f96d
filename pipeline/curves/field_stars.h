// The stars of a stack that are bright enough to be seen in its single frames.
#pragma once

#include <vector>

#include "pipeline/curves/photometry.h"
#include "pipeline/stacking/stack.h"

namespace nightjar::curves {

// Pixels: the frames' FWHM, or a usual one if they gave none.
double UsableFwhm(double fwhm);

// The brightest first, with their neighbours. Waits for the device.
std::vector<TrackedStar> FindFieldStars(const Stack& stack, const StackSummary& summary);

}  // namespace nightjar::curves
