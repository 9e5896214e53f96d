#include "pipeline/catalog/quad.h"

#include <algorithm>

namespace nightjar {

std::optional<Quad> QuadOf(const std::array<Point, 4>& stars) {
  constexpr double kLeastSide = 0.04;  // of the span
  constexpr std::array<std::uint8_t, 4> kOrders[] = {{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 3, 1, 2},
                                                     {1, 2, 0, 3}, {1, 3, 0, 2}, {2, 3, 0, 1}};
  std::array<std::uint8_t, 4> order = kOrders[0];
  double longest = 0, shortest = INFINITY;  // squared
  for (const auto& pair : kOrders) {
    const double dx = stars[pair[0]].x - stars[pair[1]].x, dy = stars[pair[0]].y - stars[pair[1]].y;
    const double side = dx * dx + dy * dy;
    if (!std::isfinite(side)) return std::nullopt;
    if (side > longest) longest = side, order = pair;
    shortest = std::min(shortest, side);
  }
  if (shortest <= kLeastSide * kLeastSide * longest) return std::nullopt;
  const Point a = stars[order[0]], b = stars[order[1]], axis{(b.x - a.x) / longest, (b.y - a.y) / longest};
  const auto place = [&](Point star) -> Point {
    const double x = star.x - 0.5 * (a.x + b.x), y = star.y - 0.5 * (a.y + b.y);
    return {x * axis.x + y * axis.y, y * axis.x - x * axis.y};
  };
  Point c = place(stars[order[2]]), d = place(stars[order[3]]);
  if (c.x + d.x > 0) std::swap(order[0], order[1]), c = {-c.x, -c.y}, d = {-d.x, -d.y};
  if (c.x > d.x) std::swap(order[2], order[3]), std::swap(c, d);
  const double up = c.y < 0 ? -1 : 1;
  return Quad{{static_cast<float>(c.x), static_cast<float>(up * c.y), static_cast<float>(d.x),
               static_cast<float>(up * d.y)},
              order,
              std::sqrt(longest)};
}

}  // namespace nightjar
