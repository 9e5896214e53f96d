// How much of what the camera gave is missing from a stack.
#pragma once

#include <span>

#include "pipeline/checks/findings.h"
#include "pipeline/results/results.h"

namespace nightjar::checks {

// `whole_weight` is what the weight plane would sum to if no pixel had been left out.
void CheckLostPixels(const Product& stack, double whole_weight, Findings& findings);
void CheckLostFrames(std::span<const FrameResult> frames, Findings& findings);

}  // namespace nightjar::checks
