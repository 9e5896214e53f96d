// What is measured on each layer of a mosaic, at the same places for all, so that they can be matched.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/mosaic/layer.h"

namespace nightjar::mosaic {

inline constexpr int kSkyCell = 32;  // pixels

// In the layer's own units.
struct Sample {
  std::size_t layer;
  double value, variance;
};

struct SkyCell {
  int column, row;  // counted from the mosaic's first pixel
  std::vector<Sample> levels;
};

struct Samples {
  std::vector<std::vector<Sample>> stars;  // the flux of each in two layers or more
  std::vector<SkyCell> cells;              // that any layer covers
};

// Called for each tile. An error ends the work.
using Progress = std::function<absl::Status()>;

// `bounds` holds all the layers. Only one tile of one layer is in memory at a time.
absl::StatusOr<Samples> TakeSamples(Backend& backend, std::span<const Layer> layers, Rect bounds, int colour,
                                    const Progress& progress);

}  // namespace nightjar::mosaic
