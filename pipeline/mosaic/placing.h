// Stacks that no catalogue has placed take their places from their neighbours.
#pragma once

#include <string>
#include <vector>

#include "pipeline/mosaic/piece.h"

namespace nightjar::mosaic {

// A header is wrong about a detector much as it is about the others of that pointing which were solved.
void CorrectHeaders(std::vector<Piece>& pieces);

// Moves each piece that was not solved onto the stars that it shares with those already placed. Pieces that
// cannot be placed, or whose stars then still disagree, are taken out, and the reasons given. All have been
// examined.
std::vector<std::string> PlaceByNeighbours(std::vector<Piece>& pieces);

}  // namespace nightjar::mosaic
