// The electronic level under a frame, from its overscan or its reference pixels.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pipeline/frame/frame.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar {

// ADU. One amplifier's.
struct Pedestal {
  double level = 0;
  std::vector<float> rows;  // on top of `level`; empty, or one for each row as it lies in the trimmed frame
  std::string warning;      // empty when it was measured as the recipe asks
};

// The clipped mean of each row of a strip of an amplifier's array, in the trimmed frame's row order.
using RowMeans = std::function<std::vector<double>(const Amplifier&, Rect strip)>;

// One for each amplifier; all zero when the frame or the recipe gives nothing to measure.
std::vector<Pedestal> MeasurePedestals(const RawFrame& raw, const Recipe& recipe, const RowMeans& row_means);

}  // namespace nightjar
