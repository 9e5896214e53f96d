#include "pipeline/registration/coincidence.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace nightjar {
namespace {

// Sums the positive pixels that are joined to the one at `start`, and clears them.
double TakePatch(std::vector<float>& pixels, int width, int start) {
  const int height = static_cast<int>(pixels.size()) / width;
  double sum = 0;
  for (std::vector<int> open{start}; !open.empty();) {
    const int at = open.back(), x = at % width, y = at / width;
    open.pop_back();
    if (!(pixels[at] > 0)) continue;
    sum += pixels[at], pixels[at] = 0;
    for (int row = std::max(y - 1, 0); row <= std::min(y + 1, height - 1); ++row) {
      for (int column = std::max(x - 1, 0); column <= std::min(x + 1, width - 1); ++column) {
        if (pixels[row * width + column] > 0) open.push_back(row * width + column);
      }
    }
  }
  return sum;
}

}  // namespace

bool Coincidence::IsBeyondChance() const {
  return (two_largest < 0.6 && coefficient > 0.2) || (area > 40 && coefficient > 0.7);
}

Coincidence MeasureCoincidence(const Image<float>& reference, const Image<float>& subject, int dx, int dy) {
  const int width = reference.width, height = reference.height;
  std::vector<float> products(reference.size());
  double sum = 0, sum2 = 0, own = 0, theirs = 0;
  for (int y = std::max(dy, 0); y < std::min(height, height + dy); ++y) {
    for (int x = std::max(dx, 0); x < std::min(width, width + dx); ++x) {
      const double a = reference(x, y), b = subject(x - dx, y - dy);
      products[y * width + x] = static_cast<float>(a * b);
      sum += a * b, sum2 += a * b * a * b, theirs += a * a, own += b * b;
    }
  }
  if (!(sum > 0)) return {};
  double largest = 0, second = 0;
  for (int at = 0; at < std::ssize(products); ++at) {
    if (!(products[at] > 0)) continue;
    const double patch = TakePatch(products, width, at);
    second = std::max(second, std::min(largest, patch)), largest = std::max(largest, patch);
  }
  return {sum / std::sqrt(own * theirs), sum * sum / sum2, (largest + second) / sum};
}

}  // namespace nightjar
