// The sky in tiles of about half a square degree: zones of declination, each cut evenly in right ascension.
// A catalogue's folder is in this order, so a change here is a new format.
#pragma once

#include <vector>

#include "pipeline/catalog/star.h"

namespace nightjar {

int SkyTileCount();
int SkyTileOf(SkyPosition position);
// Every tile that a cone touches, and a few more. `radius` is in degrees.
std::vector<int> SkyTilesAround(SkyPosition centre, double radius);

// A star in a catalogue's order: by tile, and the brightest first within it.
struct TiledStar {
  std::int64_t tile = 0;
  CatalogStar star;

  bool operator<(const TiledStar& other) const;
  // Whether it is the star just before it again, as where files overlap.
  bool Repeats(const TiledStar& previous) const;
};

}  // namespace nightjar
