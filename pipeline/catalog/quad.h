// The shape of four stars, whatever their place, size, rotation and parity (after Lang et al. 2010, AJ 139,
// 1782).
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "pipeline/geometry/transform.h"

namespace nightjar {

struct Quad {
  // The two stars that are furthest apart are put at (-0.5, 0) and (0.5, 0). These are x and y of the others,
  // turned and mirrored so that x0 <= x1, x0 + x1 <= 0 and y0 >= 0.
  std::array<float, 4> code;
  std::array<std::uint8_t, 4> order;  // which of the given stars has each of those four places
  double span;                        // between the first two
};

// nullopt when two stars are so near that they tell no more than one.
std::optional<Quad> QuadOf(const std::array<Point, 4>& stars);

}  // namespace nightjar
