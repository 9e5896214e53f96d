// What the observer knows about stars of the field, written into a product.
#pragma once

#include "pipeline/photometry/field_calibration.h"
#include "pipeline/products/product.h"

namespace nightjar::photometry {

// A stack's one zero point is the observer's, or else the recipe's, or else the one that it has from the
// catalogue. Its depth in magnitudes follows.
void ChooseZeroPoint(const Notes& notes, const Recipe& recipe, StackSummary& stack);
// Puts both into the stack's header.
void WriteZeroPoint(const StackSummary& stack, Product& product);

// Replaces a reduced frame's zero point, if the observer has given one.
void WriteZeroPoint(const Notes& notes, Product& frame);

// Corrects the stack's WCS by the stars whose positions the observer has given.
void WriteKnownPositions(const Notes& notes, const StackSummary& stack, Product& product);

// What the frames' headers say of the observation's coordinates, before that correction.
std::optional<Wcs> HeaderWcs(const StackSummary& stack);

}  // namespace nightjar::photometry
