#pragma once

#include <algorithm>

#include "pipeline/base/image.h"
#include "pipeline/geometry/transform.h"

namespace nightjar {

// A table's value between its entries, bilinearly, and beyond them that of its edge. It must not be empty.
inline double LookUp(const Image<float>& table, Point at) {
  if (std::isnan(at.x + at.y)) return NAN;
  const double x = std::clamp(at.x, 0.0, table.width - 1.0), y = std::clamp(at.y, 0.0, table.height - 1.0);
  const int left = static_cast<int>(x), right = std::min(left + 1, table.width - 1);
  const int below = static_cast<int>(y), above = std::min(below + 1, table.height - 1);
  const auto along = [&](int row) {
    return (1 - (x - left)) * table(left, row) + (x - left) * table(right, row);
  };
  return std::lerp(along(below), along(above), y - below);
}

}  // namespace nightjar
