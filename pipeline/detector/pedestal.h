// The electronic level under a frame, from its overscan or its reference pixels.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/frame/frame.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar {

// What one amplifier's overscan or prescan holds.
struct Strip {
  double level = NAN;     // ADU; NaN without a strip
  double variance = NAN;  // ADU^2 of one pixel, judged by the differences between rows
  int rows = 0;
};

// The strips of the calibrations, by which a frame's own are judged. Each is empty, or has one for each
// amplifier.
struct KnownStrips {
  std::vector<Strip> unlit;  // of a bias or a dark
  std::vector<Strip> flat;
};

// Whether light falls on `strip`. A drift of the bias raises its level, but only light adds photon noise too.
// `gain` is in e/ADU.
bool IsLit(const Strip& strip, const Strip& unlit, std::optional<double> gain);

// ADU. One amplifier's.
struct Pedestal {
  double level = 0;
  std::vector<float> rows;  // on top of `level`; empty, or one for each row as it lies in the trimmed frame
  std::string warning;      // empty when it was measured as the recipe asks
  Strip strip;
};

// The clipped mean of each row of a strip of an amplifier's array, in the trimmed frame's row order.
using RowMeans = std::function<std::vector<double>(const Amplifier&, Rect strip)>;

// One for each amplifier; all zero when the frame or the recipe gives nothing to measure.
std::vector<Pedestal> MeasurePedestals(const RawFrame& raw, const Recipe& recipe, const RowMeans& row_means);

}  // namespace nightjar
