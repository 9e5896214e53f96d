// Nightjar's own products that hold the same frames, as a stack and its reduced frames do. Joined, they would
// count the same light twice, and the variance would be too low.
#pragma once

#include <string>
#include <vector>

#include "pipeline/mosaic/piece.h"

namespace nightjar::mosaic {

// Lines for the history of a mosaic, by which RemoveRepeats knows later that it holds this piece.
std::vector<std::string> ContentsLines(const Piece& piece);

// Takes out each piece whose frames are all in another; of two copies the first stays. Gives a note for each,
// and for those that stay although they share some frames. Headers alone decide.
std::vector<std::string> RemoveRepeats(std::vector<Piece>& pieces);

}  // namespace nightjar::mosaic
