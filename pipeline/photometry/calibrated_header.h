// What the observer knows about stars of the field, written into a product.
#pragma once

#include "pipeline/photometry/field_calibration.h"
#include "pipeline/products/product.h"

namespace nightjar::photometry {

// Replaces the recipe's zero point, if the observer has given one. For a stack, the depth in magnitudes
// follows it, in the header and in `stack`.
void WriteZeroPoint(const Notes& notes, Product& product, StackSummary* stack = nullptr);

// Corrects the stack's WCS by the stars whose positions the observer has given.
void WriteKnownPositions(const Notes& notes, const StackSummary& stack, Product& product);

// What the frames' headers say of the observation's coordinates, before that correction.
std::optional<Wcs> HeaderWcs(const StackSummary& stack);

}  // namespace nightjar::photometry
