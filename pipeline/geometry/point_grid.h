// Finds the points near a place, at a cost that does not grow with their number.
#pragma once

#include <algorithm>
#include <vector>

#include "pipeline/base/image.h"
#include "pipeline/geometry/transform.h"

namespace nightjar {

class PointGrid {
 public:
  // For about `expected` points, which may also lie outside `region`.
  PointGrid(Rect region, std::size_t expected)
      : region_(region),
        cell_(
            std::max(std::sqrt(static_cast<double>(region.area()) / static_cast<double>(expected + 1)), 1.0)),
        columns_(static_cast<int>(region.width / cell_) + 1),
        rows_(static_cast<int>(region.height / cell_) + 1),
        latest_(static_cast<std::size_t>(columns_) * rows_, -1) {
    entries_.reserve(expected);
  }

  // One that is not finite is never found.
  void Add(Point point, std::size_t index) {
    if (!std::isfinite(point.x + point.y)) return;
    int& latest = latest_[static_cast<std::size_t>(Row(point.y)) * columns_ + Column(point.x)];
    entries_.push_back({point, index, latest});
    latest = static_cast<int>(entries_.size()) - 1;
  }

  // Calls visit(index, distance) for each point within `reach`.
  template <class Visit>
  void ForEachNear(Point place, double reach, Visit visit) const {
    if (!std::isfinite(place.x + place.y + reach)) return;
    const int left = Column(place.x - reach), right = Column(place.x + reach), top = Row(place.y + reach);
    for (int row = Row(place.y - reach); row <= top; ++row) {
      for (int column = left; column <= right; ++column) {
        for (int k = latest_[static_cast<std::size_t>(row) * columns_ + column]; k >= 0;
             k = entries_[k].next) {
          const double dx = entries_[k].point.x - place.x, dy = entries_[k].point.y - place.y;
          if (dx * dx + dy * dy <= reach * reach) visit(entries_[k].index, std::sqrt(dx * dx + dy * dy));
        }
      }
    }
  }

  bool AnyNear(Point place, double reach) const {
    bool any = false;
    ForEachNear(place, reach, [&](std::size_t, double) { any = true; });
    return any;
  }

 private:
  struct Entry {
    Point point;
    std::size_t index;
    int next;  // in its cell
  };

  int Column(double x) const {
    return static_cast<int>(std::clamp((x - region_.x) / cell_, 0.0, columns_ - 1.0));
  }
  int Row(double y) const { return static_cast<int>(std::clamp((y - region_.y) / cell_, 0.0, rows_ - 1.0)); }

  Rect region_;
  double cell_;
  int columns_, rows_;
  std::vector<int> latest_;  // of each cell
  std::vector<Entry> entries_;
};

}  // namespace nightjar
