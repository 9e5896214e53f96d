// Whether the telescope moved between two frames that may not be registered yet.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/frame/frame.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {

// A calibrated frame as a source of sky for the others.
struct SkyFrame {
  FrameInfo info;
  Plane<float> pixels;  // ADU/s; with object marks in a masked pass
  Level level;
  std::optional<Point> position;  // of its centre in the stack, in input pixels, once that is known
  std::optional<std::vector<Point>> brightest;  // peaks, found when nothing else tells whether it is dithered
  // Of the pixels without a mark, and of all on a finer grid. Measured when the sky's drift needs them.
  mutable Pending<CellLevel> clear_cells, all_cells;
};

// Whether the stars of two frames fall on different pixels: by their places in the stack, by their headers
// or, failing those, by their brightest peaks.
bool AreDithered(Backend& backend, SkyFrame& a, SkyFrame& b);
// The same, by at least `least` pixels.
bool AreDithered(Backend& backend, SkyFrame& a, SkyFrame& b, double least);

}  // namespace nightjar
