#pragma once

#include <optional>

#include "pipeline/base/image.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

// A tangent plane with its pixels, and a part of them. Stacks on one grid differ by whole pixels.
struct Grid {
  Wcs wcs;
  Rect bounds;
};

// Asks that a stack be finished on a grid's pixels, and cover at least its bounds.
struct GridRequest {
  Grid grid;
  // For a field that the catalogue cannot place: from the pixels of the stack that finishing gives without a
  // grid, to the grid's.
  std::optional<Distortion> placement;
};

}  // namespace nightjar
