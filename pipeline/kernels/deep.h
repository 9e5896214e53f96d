// The deep stack as a model of each frame: its objects mask the sky, and what differs from it is rejected.
#pragma once

#include "pipeline/kernels/cosmic_rays.h"
#include "pipeline/kernels/quota.h"
#include "pipeline/kernels/surroundings.h"

namespace nightjar {

// The median of several partial stacks.
struct MedianOfLayers {
  static constexpr int kLayers = 9;
  static constexpr int kPixelsPerThread = 1;

  const float* light[kLayers];
  const float* weight[kLayers];
  float used[kLayers];  // 1, or 0 for a place that repeats another
  Out<float> median;
  Out<float> significance;  // in sigmas, so that the shallow edges give no false objects

  NIGHTJAR_HD Size extent() const { return median.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const std::ptrdiff_t at = static_cast<std::ptrdiff_t>(y) * median.width + x;
    float values[kLayers], total = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < kLayers; ++k) {
      const float w = LoadConstant(weight[k] + at) * used[k];
      values[k] = Divide(LoadConstant(light[k] + at), w);
      total += w;
    }
    Middle middle = MiddleOf(values);
    // Two that disagree have no median. A trail or a hit only ever adds light, so the lower is right.
    const bool split = (middle.defined == 2) & (Square(middle.upper - middle.lower) * total > 100);
    const float value = split ? middle.lower : middle.median();
    median(x, y) = value;
    significance(x, y) = value * sqrtf(total);
  }
};

// How many frames, at least, the partial stacks have at each pixel.
struct CountFrames {
  const float* weight[MedianOfLayers::kLayers];
  float per_weight[MedianOfLayers::kLayers];  // 1 over that of the layer's heaviest frame; 0 for no layer
  Out<float> frames;

  NIGHTJAR_HD Size extent() const { return frames.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const std::ptrdiff_t at = static_cast<std::ptrdiff_t>(y) * frames.width + x;
    float count = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < MedianOfLayers::kLayers; ++k) {
      const float share = LoadConstant(weight[k] + at) * per_weight[k];
      count += share > 0 ? Max(share, 1.f) : 0.f;
    }
    frames(x, y) = count;
  }
};

// Marks the pixels of the deep stack that belong to compact or to extended objects.
struct MarkObjects {
  In<float> grown;  // the smoothed significance, after a sliding maximum
  float threshold;
  In<float> extended;  // a coarse map; above 0 in extended objects
  int cell;            // pixels in a cell of that map
  Out<float> model;

  NIGHTJAR_HD Size extent() const { return model.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float value = model(x, y);
    const bool object = (grown(x, y) > threshold) | (extended(x / cell, y / cell) > 0);
    model(x, y) = WithObjectMark(value, object & IsDefined(value));
  }
};

// A stack as one frame would have seen it, by bilinear interpolation: NaN where the stack has no data.
// With kWeighted the stack is `light` / `weight`; without, it is `light`, whose object marks are kept.
template <bool kWeighted>
struct Project {
  In<float> to_x, to_y;
  In<float> light, weight;
  float least_weight;
  float transparency;
  Out<float> expected;

  NIGHTJAR_HD Size extent() const { return expected.size(); }
  NIGHTJAR_HD static float Interpolate(In<float> image, int x, int y, float fx, float fy) {
    const float below = image(x, y) + fx * (image(x + 1, y) - image(x, y));
    const float above = image(x, y + 1) + fx * (image(x + 1, y + 1) - image(x, y + 1));
    return below + fy * (above - below);
  }
  NIGHTJAR_HD void operator()(int column, int row) const {
    At(column, row, {to_x(column, row), to_y(column, row)});
  }
  NIGHTJAR_HD void At(int column, int row, MapPixels::Place place) const {
    const bool inside = (place.x >= 0) & (place.y >= 0) & (place.x < static_cast<float>(light.width - 1)) &
                        (place.y < static_cast<float>(light.height - 1));
    From(column, row, place, inside ? static_cast<int>(place.x) : 0, inside ? static_cast<int>(place.y) : 0,
         inside);
  }
  // (x, y) is the stack's pixel at or just before the place.
  NIGHTJAR_HD void From(int column, int row, MapPixels::Place place, int x, int y, bool inside) const {
    const float fx = place.x - static_cast<float>(x), fy = place.y - static_cast<float>(y);
    float value = transparency * Interpolate(light, x, y, fx, fy);
    if constexpr (kWeighted) {
      const float w = Interpolate(weight, x, y, fx, fy);
      value = w > least_weight ? Divide(value, w) : kNan;
    }
    const bool known = inside & IsDefined(value);
    expected(column, row) =
        WithObjectMark(known ? value : kNan, !kWeighted & known & HasObjectMark(light(x, y)));
  }
};

// The two in one pass, so that neither needs the planes of places.
template <bool kWeighted>
struct MapAndProject {
  MapPixels map;
  Project<kWeighted> project;

  NIGHTJAR_HD Size extent() const { return project.extent(); }
  NIGHTJAR_HD void operator()(int column, int row) const { project.At(column, row, map.At(column, row)); }
};

// The bright outliers within one cell. Starts as zeros.
struct OutlierCell {
  int count, sum_x, sum_y;  // positions within the cell
  int dark;                 // outliers, which the others leave out
  int excused;              // pixels that differ, but no more than their surroundings
};

struct FlagOutliers {
  static constexpr int kCell = 32;
  static constexpr float kNeighbourSigma = 2.5f;

  In<float> science, variance, expected;
  float sigma;
  float tolerance;  // the share of the light nearby by which seeing and sampling can change a pixel
  bool bright_only;
  Out<OutlierCell> cells;
  Out<Flags> flags;
  In<float> background = {};  // that was added to `expected` to match the frame's; may be null
  RejectionQuota quota = {};

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD bool Test(Around at) const {
    return Square(science(at.x, at.y) - expected(at.x, at.y)) > sigma * sigma * variance(at.x, at.y);
  }

  // How far a pixel lies beyond the tolerance in the direction of `sign`, in sigmas.
  NIGHTJAR_HD float Excess(int x, int y, float sign, Surroundings around = {}) const {
    constexpr float kSmoothTolerance = 0.1f;  // for the flat field
    const float peak = Patch{expected, x, y}.Peak3x3();
    const float allowed = Max(Max(tolerance * (peak - around.ground), kSmoothTolerance * peak), 0.f);
    return (sign * (science(x, y) - expected(x, y) - around.offset) - allowed - around.doubt) /
           sqrtf(variance(x, y));
  }

  // That background is coarse, and misses the tops of its own bumps.
  NIGHTJAR_HD float BackgroundError(int x, int y) const {
    if (!background.data) return 0;
    const Patch p{background, x, y};
    return 0.3f * Max(fabsf(2 * p(0, 0) - p(48, 0) - p(-48, 0)), fabsf(2 * p(0, 0) - p(0, 48) - p(0, -48)));
  }

  NIGHTJAR_HD void Found(int x, int y) const {
    const bool bright = science(x, y) > expected(x, y);
    const float sign = bright ? 1.f : -1.f, noise = sqrtf(variance(x, y));
    if (bright_only && !bright) return;
    const Patch patch{expected, x, y};
    if (!(Excess(x, y, sign, {0, Surroundings::HighestGround(patch, noise), 0}) > sigma)) return;
    Surroundings around = Surroundings::Of(science, patch, noise);
    around.doubt += BackgroundError(x, y);
    OutlierCell& cell = cells(x / kCell, y / kCell);
    if (!(Excess(x, y, sign, around) > sigma)) return AtomicAdd(&cell.excused, 1);
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 9; ++k) {
      const int column = x + k % 3 - 1, row = y + k / 3 - 1;
      if (k != 4 && !(science.Contains(column, row) && Excess(column, row, sign, around) > kNeighbourSigma))
        continue;
      if ((Peek(flags(column, row)) & flag::kOutlier) == 0 && quota.Take(column, row))
        RaiseFlag(flags(column, row), flag::kOutlier);
    }
    if (!bright) return AtomicAdd(&cell.dark, 1);
    AtomicAdd(&cell.count, 1), AtomicAdd(&cell.sum_x, x % kCell), AtomicAdd(&cell.sum_y, y % kCell);
  }
};

// Flags a straight band: a trail's faint edges, and its crossings of stars, pass the test for outliers.
struct FlagTrail {
  float centre_x, centre_y, along_x, along_y;  // `along` is a unit vector
  float half_length, half_width;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return flags.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float dx = static_cast<float>(x) - centre_x, dy = static_cast<float>(y) - centre_y;
    const bool inside = (fabsf(dx * along_x + dy * along_y) <= half_length) &
                        (fabsf(dy * along_x - dx * along_y) <= half_width);
    flags(x, y) = static_cast<Flags>(flags(x, y) | (inside ? flag::kOutlier : 0));
  }
};

}  // namespace nightjar
