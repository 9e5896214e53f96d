// Finding every source of a stack: the peaks of the image as a star's own width smooths it.
#pragma once

#include "pipeline/kernels/kernel.h"

namespace nightjar {

// Copies the part of `from` that starts at (x, y).
template <class T>
struct CutTile {
  In<T> from;
  int x, y;
  Out<T> to;

  NIGHTJAR_HD Size extent() const { return to.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const { to(column, row) = from(x + column, y + row); }
};

// Keeps the pixels to which a star can be fitted.
struct KeepFittable {
  In<float> light, weight;
  In<Flags> flags;
  Out<float> kept;

  NIGHTJAR_HD Size extent() const { return kept.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float value = light(x, y);
    const float sound = (flags(x, y) & flag::kSaturated) == 0 ? value : kNan;
    kept(x, y) = weight(x, y) > 0 ? sound : kNan;
  }
};

// The weighted mean of 3 x 3 pixels that lie `step` apart. Repeated with doubling steps, it approaches a
// Gaussian. Unlike Filter, it carries the weight along, which tells the noise at edges and in shallow parts.
struct SmoothWeighted {
  In<float> light, weight;
  int step;
  float side;  // the share of each of the two outer pixels, along one axis
  Out<float> smooth, smooth_weight;

  NIGHTJAR_HD Size extent() const { return smooth.size(); }
  NIGHTJAR_HD int reach() const { return step; }
  NIGHTJAR_HD void operator()(Around at) const {
    float values[9], weights[9];
    at.Gather(light, values), at.Gather(weight, weights);
    // A mirrored pixel would count twice.
    float across[3] = {at.x >= step ? side : 0.f, 1 - 2 * side, at.x + step < light.width ? side : 0.f};
    float along[3] = {at.y >= step ? side : 0.f, 1 - 2 * side, at.y + step < light.height ? side : 0.f};
    float sum = 0, total = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 9; ++k) {
      const float share = across[k % 3] * along[k / 3] * weights[k], part = share * values[k];
      sum += IsDefined(part) ? part : 0.f, total += IsDefined(part) ? share : 0.f;
    }
    smooth(at.x, at.y) = sum / total, smooth_weight(at.x, at.y) = total;
  }
};

// A pixel's variance is in proportion to this.
NIGHTJAR_HD float RelativeVariance(float weight, float light, float photons) {
  return (1 + photons * Max(light, 0.f)) / weight;
}

// How far the smoothed image stands above its surroundings, scaled so that its noise is even.
struct MeasureContrast {
  static constexpr double kAddedVariance = 0.136;  // by the surroundings, as a share of the centre's

  In<float> smooth, weight;
  In<float> whole;  // as `smooth`, with the sources that have been subtracted
  float photons;    // as in RelativeVariance
  int distance;
  Out<float> contrast;

  NIGHTJAR_HD Size extent() const { return contrast.size(); }
  NIGHTJAR_HD int reach() const { return distance; }
  NIGHTJAR_HD void operator()(Around at) const {
    float values[9];
    at.Gather(smooth, values);
    float sum = 0, count = 0, highest = -kInfinity, lowest = kInfinity;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 8; ++k) {
      const float value = values[k < 4 ? k : k + 1];
      sum += Or(value, 0.f), count += IsDefined(value) ? 1.f : 0.f;
      highest = value > highest ? value : highest, lowest = value < lowest ? value : lowest;
    }
    // Without the two extremes, since a neighbour may lie on one.
    const float mean = (sum - highest - lowest) / (count - 2), around = count > 2 ? mean : 0.f;
    contrast(at.x, at.y) = (values[4] - around) /
                           sqrtf(RelativeVariance(weight(at.x, at.y), Or(whole(at.x, at.y), 0.f), photons));
  }
};

struct SourcePeak {
  int x, y;
  float height;  // of the smoothed image, above its surroundings
  bool wide;     // it is significant only above the sky
};

// Lists the peaks that are significant, and that a valley parts from anything higher. Their order is left to
// chance, so the host sorts them.
struct FindSources {
  static constexpr int kPixelsForEach = 3;  // along each axis: no two peaks are nearer
  static constexpr int kRays = 16;

  In<float> smooth, weight, whole, contrast;  // as in MeasureContrast
  In<Flags> flags;
  In<float> noise;    // of `contrast`, in the cells of an even grid
  float least_noise;  // of any cell
  float photons;
  float threshold;  // sigmas
  float doubt;      // the share of the subtracted light that may be left of it
  float fwhm;
  bool first;  // nothing has been subtracted yet
  int* found;  // starts as 0
  SourcePeak* peaks;

  NIGHTJAR_HD Size extent() const { return smooth.size(); }
  NIGHTJAR_HD bool Test(Around at) const {
    const float own = smooth(at.x, at.y), least = threshold * least_noise;
    const bool high =
        (contrast(at.x, at.y) > least) | (own * fabsf(own) * weight(at.x, at.y) > least * least);
    return high & !(smooth(at.left, at.y) > own) & !(smooth(at.right, at.y) > own) &
           !(smooth(at.x, at.below) > own) & !(smooth(at.x, at.above) > own);
  }

  // Of equal pixels, the first counts as the higher.
  NIGHTJAR_HD static bool IsHigher(float other, float own, int dx, int dy) {
    return dy < 0 || (dy == 0 && dx < 0) ? other >= own : other > own;
  }

  NIGHTJAR_HD bool IsHighestNearby(int x, int y) const {
    const float own = smooth(x, y);
    for (int dy = 1 - kPixelsForEach; dy < kPixelsForEach; ++dy) {
      for (int dx = 1 - kPixelsForEach; dx < kPixelsForEach; ++dx) {
        if (smooth.Contains(x + dx, y + dy) && IsHigher(smooth(x + dx, y + dy), own, dx, dy)) return false;
      }
    }
    return true;
  }

  // From one ray to the next.
  NIGHTJAR_HD static void Turn(float& x, float& y) {
    constexpr float kCosine = 0.92387953f, kSine = 0.38268343f;
    const float turned = x * kCosine - y * kSine;
    y = x * kSine + y * kCosine, x = turned;
  }

  // Steps on from (dx, dy) to the highest of three places ahead, and gives the image there; NaN at its end.
  NIGHTJAR_HD float Climb(int x, int y, float step_x, float step_y, float& dx, float& dy) const {
    const float ahead_x = dx + step_x, ahead_y = dy + step_y;
    float highest = kNan;
    for (int side = -1; side <= 1; ++side) {
      const float to_x = ahead_x - static_cast<float>(side) * step_y,
                  to_y = ahead_y + static_cast<float>(side) * step_x;
      const int column = x + static_cast<int>(rintf(to_x)), row = y + static_cast<int>(rintf(to_y));
      const float value = smooth.Contains(column, row) ? smooth(column, row) : kNan;
      if (IsDefined(value) && !(value <= highest)) highest = value, dx = to_x, dy = to_y;
    }
    return highest;
  }

  // Whether every way from the peak falls by `depth`, within `length` pixels and before it rises above the
  // peak. This is what keeps a galaxy, a trail or a bleeding column from being cut into sources.
  NIGHTJAR_HD bool StandsApart(int x, int y, float depth, float length) const {
    const float own = smooth(x, y), stride = Max(0.25f * fwhm, 1.f);
    float step_x = stride, step_y = 0;
    for (int ray = 0; ray < kRays; ray += 2, Turn(step_x, step_y), Turn(step_x, step_y)) {
      float dx = 0, dy = 0;
      for (int steps = 1;; ++steps) {
        const float other = Climb(x, y, step_x, step_y, dx, dy);
        if (!(other > own - depth)) break;
        if (static_cast<float>(steps) * stride > length ||
            IsHigher(other, own, static_cast<int>(rintf(dx)), static_cast<int>(rintf(dy))))
          return false;
      }
    }
    return true;
  }

  // Whether the image is within `depth` of the peak on two opposite sides, as along a step in the sky or a
  // trail.
  NIGHTJAR_HD bool IsOnRidge(int x, int y, float depth) const {
    const float level = smooth(x, y) - depth;
    float along_x = 2.5f * fwhm, along_y = 0;
    for (int ray = 0; ray < kRays / 2; ++ray, Turn(along_x, along_y)) {
      const int dx = static_cast<int>(rintf(along_x)), dy = static_cast<int>(rintf(along_y));
      if (smooth.Contains(x + dx, y + dy) && smooth.Contains(x - dx, y - dy) &&
          smooth(x + dx, y + dy) > level && smooth(x - dx, y - dy) > level)
        return true;
    }
    return false;
  }

  NIGHTJAR_HD bool IsSaturated(int x, int y) const {
    return flags.Contains(x, y) && (flags(x, y) & flag::kSaturated) != 0;
  }

  // The top of a saturated star is flat, so its peak may be anywhere on it.
  NIGHTJAR_HD void CentreOnSaturation(int& x, int& y) const {
    for (int round = 0; round < 3 && IsSaturated(x, y); ++round) {
      const int dx = 1 - round % 2, dy = round % 2;
      int ahead = 0, behind = 0;
      while (IsSaturated(x + (ahead + 1) * dx, y + (ahead + 1) * dy)) ++ahead;
      while (IsSaturated(x - (behind + 1) * dx, y - (behind + 1) * dy)) ++behind;
      const int shift = (ahead - behind) / 2;
      x += shift * dx, y += shift * dy;
    }
  }

  NIGHTJAR_HD void Found(int x, int y) const {
    if (!IsHighestNearby(x, y)) return;
    const float own = smooth(x, y), all = Or(whole(x, y), 0.f);
    const float scale = sqrtf(RelativeVariance(weight(x, y), all, photons));
    const float sigma = scale * noise(x * noise.width / smooth.width, y * noise.height / smooth.height);
    const float height = scale * contrast(x, y);
    const bool compact = height > threshold * sigma + doubt * Max(all - own, 0.f) &&
                         !IsOnRidge(x, y, Max(0.8f * threshold * sigma, 0.4f * height));
    // What is too wide to stand above its surroundings must have a clear summit.
    const bool wide = first && own > 1.5f * threshold * sigma;
    if (!compact && !wide) return;
    const float depth = Max((compact ? 0.5f : 1.5f) * threshold * sigma, 0.05f * height);
    if (!StandsApart(x, y, IsSaturated(x, y) ? Max(depth, 0.1f * own) : depth, 20 * fwhm)) return;
    CentreOnSaturation(x, y);
    peaks[AtomicNext(found)] = {x, y, Max(height, 0.f), !compact};
  }

  NIGHTJAR_HD static int AtomicNext(int* count) {
#ifdef __CUDA_ARCH__
    return atomicAdd(count, 1);
#else
    return __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
#endif
  }
};

using SourceSearchOperations =
    Operations<CutTile<float>, CutTile<Flags>, KeepFittable, SmoothWeighted, MeasureContrast, FindSources>;

}  // namespace nightjar
