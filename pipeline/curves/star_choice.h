#pragma once

#include <vector>

#include "pipeline/curves/photometry.h"
#include "pipeline/curves/request.h"

namespace nightjar::curves {

// Photometry without frames, of the stars that `request` needs: the targets in their order, and then others
// of `field`, the brightest first. `frames` are those that there are so far.
Photometry ChooseStars(std::vector<TrackedStar> field, const Request& request, const Recipe& recipe,
                       const StackSummary& stack, std::span<const FrameResult> frames);

}  // namespace nightjar::curves
