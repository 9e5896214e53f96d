#pragma once

#include <algorithm>
#include <vector>

#include "pipeline/base/image.h"

namespace nightjar::mosaic {

// With its four planes, a tile takes 56 MiB.
inline constexpr int kTileSide = 2048;

// Row by row.
inline std::vector<Rect> TilesOf(Rect whole, int side = kTileSide) {
  std::vector<Rect> tiles;
  for (int y = whole.y; y < whole.top(); y += side) {
    for (int x = whole.x; x < whole.right(); x += side)
      tiles.push_back({x, y, std::min(side, whole.right() - x), std::min(side, whole.top() - y)});
  }
  return tiles;
}

inline Rect Grown(Rect rect, int margin) {
  return {rect.x - margin, rect.y - margin, rect.width + 2 * margin, rect.height + 2 * margin};
}

inline bool Holds(Rect rect, double x, double y) {
  return x >= rect.x - 0.5 && y >= rect.y - 0.5 && x < rect.right() - 0.5 && y < rect.top() - 0.5;
}

}  // namespace nightjar::mosaic
