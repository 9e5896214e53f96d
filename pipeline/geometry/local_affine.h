#pragma once

#include <functional>

#include "pipeline/geometry/transform.h"

namespace nightjar {

// The affine map that agrees with a smooth one at `centre`, and has its mean slopes within `reach` of there.
inline Affine AffineNear(const std::function<Point(Point)>& map, Point centre, double reach) {
  const auto slope = [&](double dx, double dy) {
    const Point ahead = map({centre.x + dx, centre.y + dy}), behind = map({centre.x - dx, centre.y - dy});
    return Point{(ahead.x - behind.x) / (2 * reach), (ahead.y - behind.y) / (2 * reach)};
  };
  const Point at = map(centre), across = slope(reach, 0), up = slope(0, reach);
  return Affine{across.x, up.x, at.x, across.y, up.y, at.y}.After(Affine::Shift(-centre.x, -centre.y));
}

}  // namespace nightjar
