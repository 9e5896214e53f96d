#pragma once

#include "pipeline/products/product.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

// Once the observer has given stars' positions, a frame that is placed in `stack` takes its WCS from the
// corrected one of that. `to_observation` leads from the stack's coordinates to the observation's.
void LendKnownPositions(const Notes& notes, const Stack& stack, const Affine& to_observation,
                        const Registration& placed, Product& frame);

}  // namespace nightjar
