// Frames that show another field than the rest, though their headers do not say so. Finishing gives each such
// field a stack of its own.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "pipeline/engine/engine.h"
#include "pipeline/imaging/pass.h"

namespace nightjar {

// "stack_2" and so on.
const std::vector<ProductType>& FurtherStackTypes();

// Of frames that match each other and not the main field, which of them are to be tried together again. They
// are those with stars, in case they belong with the others, and none unless two frames share a field.
std::vector<std::size_t> FramesOfFurtherFields(std::span<const Subject> subjects,
                                               std::span<const Placement> placements, int main_field);

// Takes in the outcome of finishing some of `finished`'s frames again. Its stack, if it has one, becomes the
// next further product.
void AddFurtherStack(Finished further, std::string_view target, Finished& finished);

}  // namespace nightjar
