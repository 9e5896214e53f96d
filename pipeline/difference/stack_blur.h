#pragma once

#include <span>

#include "pipeline/difference/template.h"
#include "pipeline/recipe/recipe.h"
#include "pipeline/results/results.h"

namespace nightjar::difference {

// Drizzle widens one star of a stack by some 1% more than the next, and where the frames end the seeing
// changes at a step. No smooth kernel can follow either, so this gives a copy without them. `frames` are of
// `frame_size`, and `stack` gives the place of the planes.
Science WithEvenBlur(Backend& backend, const Recipe& recipe, Science science, const StackSummary& stack,
                     std::span<const FrameResult> frames, Size frame_size);

}  // namespace nightjar::difference
