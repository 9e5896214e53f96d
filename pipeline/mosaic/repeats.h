// Nightjar's own products that hold the same frames, as a stack and its reduced frames do. Joined, they would
// count the same light twice, and the variance would be too low.
#pragma once

#include <string>
#include <vector>

#include "pipeline/mosaic/piece.h"

namespace nightjar::mosaic {

// Takes out each piece whose frames are all in another, and gives their names. Of two copies the first stays.
// Headers alone decide.
std::vector<std::string> RemoveRepeats(std::vector<Piece>& pieces);

}  // namespace nightjar::mosaic
