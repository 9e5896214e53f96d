#include "pipeline/fits/values/section.h"

#include <algorithm>
#include <cmath>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

struct Range {
  int first = 0, last = 0;  // one-based
};

std::optional<Range> ParseRange(std::string_view text, int length) {
  const auto ends = Split(text, "[]():\t ");
  if (ends.size() == 1 && ends[0] == "*") return Range{1, length};
  if (ends.size() != 2) return std::nullopt;
  const auto position = [](std::string_view end) {
    const double value = ParseNumber(end).value_or(-1);
    return value >= 0 && value <= 1e7 && value == std::floor(value) ? static_cast<int>(value) : -1;
  };
  const Range range{position(ends[0]), position(ends[1])};
  if (range.first < 0 || range.last < 0 || (range.first == 0) != (range.last == 0)) return std::nullopt;
  return range;
}

}  // namespace

std::optional<HeaderSection> ParseSection(std::string_view text, int width, int height) {
  const auto axes = Split(text, ",;");
  if (axes.size() != 2 && axes.size() != 3) return std::nullopt;
  const auto x = ParseRange(axes[0], width), y = ParseRange(axes[1], height);
  if (!x || !y) return std::nullopt;
  if (x->last == 0 || y->last == 0) return HeaderSection{};
  return HeaderSection{{std::min(x->first, x->last) - 1, std::min(y->first, y->last) - 1,
                        std::abs(x->last - x->first) + 1, std::abs(y->last - y->first) + 1},
                       x->first > x->last,
                       y->first > y->last};
}

}  // namespace nightjar
