// The pixels of a mosaic: the weighted mean of its layers, once their scales and skies are matched.
#pragma once

#include <span>
#include <vector>

#include "pipeline/mosaic/scales.h"
#include "pipeline/mosaic/skies.h"

namespace nightjar::mosaic {

// Of one colour.
struct Blend {
  std::span<const Layer> layers;
  int colour = 0;
  Scales scales;
  std::vector<SkyPlane> skies;

  // A mosaic of one tile is asked for the same region by its file and by its source table.
  mutable Rect last_region;
  mutable Product last_tile;

  // Any region of the grid, as in StackFile::Read, for one thread at a time. The pixels must not be changed.
  absl::StatusOr<Product> Read(Rect region) const;
};

// `bounds` holds all the layers, which must outlive the result.
absl::StatusOr<Blend> MatchLayers(Backend& backend, std::span<const Layer> layers, Rect bounds, int colour,
                                  const Progress& progress);

// The one blend's, or the grey image of three, as a colour stack has it.
absl::StatusOr<Product> ReadGrey(std::span<const Blend> blends, Rect region);

}  // namespace nightjar::mosaic
