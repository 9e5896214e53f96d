#include "pipeline/sky/user_mask.h"

#include <algorithm>
#include <numbers>

namespace nightjar {

bool IsMasked(const NumberLists& regions, Point point) {
  return std::any_of(regions.begin(), regions.end(), [&](const Numbers& region) {
    if (region.size() < 3) return false;
    const double dx = point.x - region[0], dy = point.y - region[1];
    if (region.size() == 3) return std::hypot(dx, dy) <= region[2];
    if (region.size() == 4) return dx >= 0 && dy >= 0 && point.x <= region[2] && point.y <= region[3];
    const double angle = region[4] * std::numbers::pi / 180, cosine = std::cos(angle), sine = std::sin(angle);
    return std::hypot((dx * cosine + dy * sine) / region[2], (dy * cosine - dx * sine) / region[3]) <= 1;
  });
}

Image<CellLevel> WithoutMasked(const Image<CellLevel>& cells, const NumberLists& regions, Size frame,
                               const Affine& to_first) {
  if (regions.empty()) return cells;
  constexpr int kSide = 5;  // of the lattice that samples a cell
  Image<CellLevel> clear(cells.width, cells.height);
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      int masked = 0;
      for (int row = 0; row < kSide; ++row) {
        for (int column = 0; column < kSide; ++column) {
          const Point pixel{(x + (column + 0.5) / kSide) * frame.width / cells.width - 0.5,
                            (y + (row + 0.5) / kSide) * frame.height / cells.height - 0.5};
          masked += IsMasked(regions, to_first(pixel)) ? 1 : 0;
        }
      }
      clear(x, y) = masked > 2 ? CellLevel{kNan, kNan, kNan, 0, 0} : cells(x, y);
    }
  }
  return clear;
}

}  // namespace nightjar
