// The factors that give a star the same flux in every layer.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/mosaic/samples.h"
#include "pipeline/results/results.h"

namespace nightjar::mosaic {

struct Scales {
  std::vector<double> factors;
  ZeroPoint zero_point;  // of the scaled layers; NaN when none has one
  // The layers that no stars tie to one with a zero point, or else to the first.
  std::vector<std::size_t> unmatched;
};

// By the stars in the overlaps, and by the layers' zero points where those say little.
Scales MatchScales(std::span<const Layer> layers, const Samples& samples);

}  // namespace nightjar::mosaic
