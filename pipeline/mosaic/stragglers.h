// A straggler is a stack that was finished on its own pixels, beside stacks that the catalogue has placed.
#pragma once

#include <map>
#include <span>

#include "pipeline/mosaic/piece.h"

namespace nightjar::mosaic {

bool HasStragglers(std::span<const Piece> pieces);

// For those of the arranged pieces that have found a place, by index: how to finish them on the others' grid.
std::map<std::size_t, GridRequest> RequestsForStragglers(std::span<const Piece> pieces);

}  // namespace nightjar::mosaic
