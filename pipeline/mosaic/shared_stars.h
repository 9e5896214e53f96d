// The stars that two stacks both show.
#pragma once

#include <string>
#include <vector>

#include "pipeline/mosaic/piece.h"

namespace nightjar::mosaic {

// That are needed to fit a turn and a scale. Fewer give only a shift.
inline constexpr std::size_t kLeastSharedStars = 6;

struct SharedStars {
  // Each as the loose piece has measured it, with the direction in which a placed piece sees it.
  std::vector<astrometry::MatchedStar> matches;
  std::string contradicted_by;  // a piece with which it should share many stars, and shares none
};

// Adds to `shared`. The WCS of `loose` may be some way off, or absent.
void FindSharedStars(const Piece& placed, const Piece& loose, SharedStars& shared);

}  // namespace nightjar::mosaic
