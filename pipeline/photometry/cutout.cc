#include "pipeline/photometry/cutout.h"

#include <algorithm>

namespace nightjar::photometry {

float Cutout::Patched(int x, int y) const {
  const float value = At(x, y);
  if (std::isfinite(value)) return value;
  float sum = 0;
  int count = 0;
  for (const float neighbour : {At(x - 1, y), At(x + 1, y), At(x, y - 1), At(x, y + 1)}) {
    if (std::isfinite(neighbour)) sum += neighbour, ++count;
  }
  return count >= 3 ? sum / static_cast<float>(count) : NAN;
}

Rect SquareAround(Point centre, double radius) {
  const int reach = static_cast<int>(std::ceil(radius)) + 1;
  return {static_cast<int>(std::lround(centre.x)) - reach, static_cast<int>(std::lround(centre.y)) - reach,
          2 * reach + 1, 2 * reach + 1};
}

Aperture::Aperture(Point centre, double radius) {
  const Rect square = SquareAround(centre, radius);
  for (int y = square.y; y < square.top(); ++y) {
    for (int x = square.x; x < square.right(); ++x) {
      const double fraction = std::min(1.0, radius + 0.5 - std::hypot(x - centre.x, y - centre.y));
      if (fraction <= 0) continue;
      shares_.push_back({x, y, static_cast<float>(fraction)});
      area_ += fraction;
    }
  }
}

double Aperture::Sum(const Cutout& cutout, int dx, int dy) const {
  double sum = 0;
  for (const Share& share : shares_) {
    sum += share.fraction * cutout.Patched(share.x + dx, share.y + dy);
    if (std::isnan(sum)) break;
  }
  return sum;
}

double MedianOf(std::vector<float>& values) {
  if (values.empty()) return NAN;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 == 1 ? *middle : (*middle + *std::max_element(values.begin(), middle)) / 2.0;
}

Background RingBackground(const Cutout& cutout, Point centre, double inner, double outer) {
  constexpr double kSigmaPerMad = 1.4826;
  std::vector<float> values;
  const Rect square = SquareAround(centre, outer);
  for (int y = square.y; y < square.top(); ++y) {
    for (int x = square.x; x < square.right(); ++x) {
      const double squared = (x - centre.x) * (x - centre.x) + (y - centre.y) * (y - centre.y);
      const float value = cutout.At(x, y);
      if (squared >= inner * inner && squared <= outer * outer && std::isfinite(value))
        values.push_back(value);
    }
  }
  const double level = MedianOf(values);
  for (float& value : values) value = static_cast<float>(std::abs(value - level));
  return {level, kSigmaPerMad * MedianOf(values)};
}

}  // namespace nightjar::photometry
