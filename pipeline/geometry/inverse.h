// From distortion-free coordinates back to a detector's pixels.
#pragma once

#include <cmath>

#include "pipeline/geometry/measures.h"

namespace nightjar {

// The pixel that `to_ideal`, a map near the identity, takes to `ideal`, by Newton's method. NaN where there
// is none to be found, as far outside the image that a polynomial was fitted to.
template <class Map>
Point Preimage(const Map& to_ideal, Point ideal) {
  constexpr double kCloseEnough = 1e-6;  // pixels
  Point pixel = ideal;
  for (int round = 0; round < 30 && std::isfinite(pixel.x + pixel.y); ++round) {
    const Point reached = to_ideal(pixel);
    if (Distance(reached, ideal) < kCloseEnough) return pixel;
    const Point right = to_ideal(Point{pixel.x + 1, pixel.y}), above = to_ideal(Point{pixel.x, pixel.y + 1});
    const Affine slope{right.x - reached.x, above.x - reached.x, 0,
                       right.y - reached.y, above.y - reached.y, 0};
    const Point step = slope.Inverse()({ideal.x - reached.x, ideal.y - reached.y});
    pixel = {pixel.x + step.x, pixel.y + step.y};
  }
  return {NAN, NAN};
}

}  // namespace nightjar
