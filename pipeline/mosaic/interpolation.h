// A stack's planes between its pixels.
#pragma once

#include "pipeline/products/product.h"

namespace nightjar::mosaic {

inline constexpr int kInterpolationReach = 3;  // pixels

struct InterpolatedPixel {
  float science = NAN, variance = NAN, weight = 0;
  Flags flags = flag::kNoData;
};

// Lanczos-3, which leaves stars as sharp as they were, and linear beside a pixel without data. There is no
// value where the nearest pixel has none, or within kInterpolationReach of the tile's edge.
InterpolatedPixel Interpolate(const Product& tile, Point at);

}  // namespace nightjar::mosaic
