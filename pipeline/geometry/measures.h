#pragma once

#include <cmath>
#include <numbers>

#include "pipeline/geometry/transform.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

inline constexpr double kRadiansPerDegree = std::numbers::pi / 180;

inline double Distance(Point a, Point b) {
  return std::hypot(a.x - b.x, a.y - b.y);
}

// Degrees.
inline double PixelScaleOf(const Wcs& wcs) {
  return std::sqrt(std::abs(wcs.to_plane.determinant()));
}

}  // namespace nightjar
