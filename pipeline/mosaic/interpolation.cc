#include "pipeline/mosaic/interpolation.h"

#include <array>
#include <vector>

#include "pipeline/kernels/drops.h"

namespace nightjar::mosaic {
namespace {

constexpr int kTaps = 2 * kInterpolationReach, kPhases = 1024;
static_assert(kInterpolationReach == 3, "the taps are Lanczos3's");
using Taps = std::array<float, kTaps>;

// For the pixels from 2 below the place's own to 3 above. They sum to one.
const Taps& TapsAt(double fraction) {
  static const std::vector<Taps> table = [] {
    std::vector<Taps> all(kPhases + 1);
    for (int phase = 0; phase <= kPhases; ++phase) {
      float sum = 0;
      for (int k = 0; k < kTaps; ++k) {
        const double offset = k + 1 - kInterpolationReach - static_cast<double>(phase) / kPhases;
        sum += all[phase][k] = ShapedDrop::Lanczos3(static_cast<float>(offset));
      }
      for (float& tap : all[phase]) tap /= sum;
    }
    return all;
  }();
  return table[std::lround(fraction * kPhases)];
}

// NaN if any of its pixels is.
float Lanczos(const Image<float>& image, int x, int y, Point fraction) {
  const Taps &across = TapsAt(fraction.x), &up = TapsAt(fraction.y);
  float sum = 0;
  for (int j = 0; j < kTaps; ++j) {
    const float* row = &image(x + 1 - kInterpolationReach, y + 1 - kInterpolationReach + j);
    float along = 0;
    for (int i = 0; i < kTaps; ++i) along += across[i] * row[i];
    sum += up[j] * along;
  }
  return sum;
}

}  // namespace

InterpolatedPixel Interpolate(const Product& tile, Point at) {
  if (!(at.x >= kInterpolationReach && at.y >= kInterpolationReach &&
        at.x < tile.science.width - kInterpolationReach && at.y < tile.science.height - kInterpolationReach))
    return {};
  const int x = static_cast<int>(at.x), y = static_cast<int>(at.y);
  const Point fraction{at.x - x, at.y - y};
  const int nearest_x = x + (fraction.x < 0.5 ? 0 : 1), nearest_y = y + (fraction.y < 0.5 ? 0 : 1);
  if (tile.weight(nearest_x, nearest_y) == 0) return {.flags = tile.flags(nearest_x, nearest_y)};
  // Neighbouring pixels of a stack share their noise, so interpolation hardly lowers the variance.
  InterpolatedPixel sum{0, 0, 0, 0};
  float total = 0;
  for (int k = 0; k < 4; ++k) {
    const int u = x + k % 2, v = y + k / 2;
    const auto share =
        static_cast<float>((u == x ? 1 - fraction.x : fraction.x) * (v == y ? 1 - fraction.y : fraction.y));
    if (share == 0 || tile.weight(u, v) == 0) continue;
    sum.science += share * tile.science(u, v), sum.variance += share * tile.variance(u, v);
    sum.weight += share * tile.weight(u, v), sum.flags |= tile.flags(u, v), total += share;
  }
  const float sharp = Lanczos(tile.science, x, y, fraction);
  return {std::isnan(sharp) ? sum.science / total : sharp, sum.variance / total, sum.weight, sum.flags};
}

}  // namespace nightjar::mosaic
