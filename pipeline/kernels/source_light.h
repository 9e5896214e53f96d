// A point source's light, and the sky around it: what fitting and measuring a stack's sources share.
#pragma once

#include "pipeline/base/image.h"
#include "pipeline/kernels/source_search.h"

namespace nightjar {

// The pixels within `reach` of the one at (x, y).
NIGHTJAR_HD Rect BoxAround(float x, float y, int reach) {
  return {static_cast<int>(rintf(x)) - reach, static_cast<int>(rintf(y)) - reach, 2 * reach + 1,
          2 * reach + 1};
}

// It may be empty, with a negative width.
NIGHTJAR_HD Rect BoxWithin(Rect box, Rect bounds) {
  const int x = Max(box.x, bounds.x), y = Max(box.y, bounds.y);
  return {x, y, Min(box.right(), bounds.right()) - x, Min(box.top(), bounds.top()) - y};
}

// Shares the pixels of `box` that lie in the image among a team.
template <class Team, class Visit>
NIGHTJAR_HD void ForEachInBox(Rect box, Size image, Team team, Visit visit) {
  box = BoxWithin(box, {0, 0, image.width, image.height});
  if (box.empty()) return;
  if constexpr (Team::kSize == 1) {
    for (int y = box.y + team.rank(); y < box.top(); ++y) {
      for (int x = box.x; x < box.right(); ++x) visit(x, y);
    }
  } else {
    for (int k = team.rank(); k < box.width * box.height; k += Team::kSize)
      visit(box.x + k % box.width, box.y + k / box.width);
  }
}

// A table of the PSF by elliptical radius, as in census::Psf.
struct RadialLight {
  static constexpr int kStepsInSigma = 8, kSigmas = 12, kLast = kStepsInSigma * kSigmas;

  const float* table;  // kLast + 2 values, of which the last two are 0

  // `radius` is in steps, and so is the slope.
  NIGHTJAR_HD float At(float radius, float& slope) const {
    const float held = Min(radius, static_cast<float>(kLast));
    const int step = static_cast<int>(held);
    const float inner = LoadConstant(table + step);
    slope = LoadConstant(table + step + 1) - inner;
    return inner + (held - static_cast<float>(step)) * slope;
  }
};

struct PointLight {
  float x, y, flux;
  float xx, xy, yy;  // the square of the radius in RadialLight's steps is xx dx^2 + 2 xy dx dy + yy dy^2
  float density;     // 1 / px^2: takes the table to the share of the flux in a pixel
  float sigma;       // pixels, along the longer axis
  int reach;         // of the box in which it is drawn; -1 for none

  NIGHTJAR_HD Rect box() const { return BoxAround(x, y, reach); }
  NIGHTJAR_HD float RadiusAt(float dx, float dy) const {
    return sqrtf(dx * (xx * dx + 2 * xy * dy) + yy * dy * dy + 1e-6f);
  }
  // For a flux of 1.
  NIGHTJAR_HD float Share(RadialLight profile, int column, int row) const {
    float slope;
    return density * profile.At(RadiusAt(static_cast<float>(column) - x, static_cast<float>(row) - y), slope);
  }
  // What has been subtracted there.
  NIGHTJAR_HD float Drawn(RadialLight profile, int column, int row) const {
    const Rect own = box();
    const bool inside = column >= own.x && column < own.right() && row >= own.y && row < own.top();
    return inside ? flux * Share(profile, column, row) : 0.f;
  }
};

// Eight values in order, with the undefined ones last.
struct EightSorted {
  float values[8];

  // Each goes in once, at `place` 0 to 7 in turn. Constant indices keep the values in a GPU's registers.
  NIGHTJAR_HD void Insert(int place, float value) {
    value = Or(value, kInfinity);
    NIGHTJAR_UNROLL
    for (int k = 0; k < 8; ++k) {
      const float held = k < place ? values[k] : kInfinity;
      values[k] = Min(held, value), value = Max(held, value);
    }
  }

  // The mean of their middle half; NaN for none.
  NIGHTJAR_HD float Middle() const {
    int defined = 0;
    NIGHTJAR_UNROLL
    for (const float value : values) defined += IsDefined(value) ? 1 : 0;
    const int cut = (defined + 1) / 4;
    float sum = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 8; ++k) sum += k >= cut && k < defined - cut ? values[k] : 0.f;
    return sum / static_cast<float>(defined - 2 * cut);
  }
};

// A stack without its sky's mesh, and what is left of it.
struct SourcePixels {
  In<float> light;
  In<float> residual;  // less every source; undefined where no star can be fitted
  In<float> weight;
  float photons;  // as in RelativeVariance

  // Only where the residual is defined. It counts the fitted light, since a pixel's own would bias a fit.
  NIGHTJAR_HD float Variance(int x, int y, float sky) const {
    return RelativeVariance(weight(x, y), light(x, y) - residual(x, y) + sky, photons);
  }
};

struct LocalSky {
  float level, variance;  // which is relative, as a pixel's

  // From eight boxes that lie `inner` pixels off, so that a slope cancels and a neighbour is outvoted.
  template <class Team>
  NIGHTJAR_HD static LocalSky Around(const SourcePixels& pixels, float x, float y, int inner, Team team) {
    constexpr float kEfficiency = 0.8f;  // of the middle half's mean, in drizzled noise
    const int reach = inner / 2 + 1, distance = inner + reach + 1;
    EightSorted means{};
    float weight = 0;
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 8; ++k) {
      const int place = k < 4 ? k : k + 1;
      Rect box = BoxAround(x, y, reach);
      box.x += (place % 3 - 1) * distance, box.y += (place / 3 - 1) * distance;
      float sum = 0, total = 0;
      ForEachInBox(box, pixels.residual.size(), team, [&](int column, int row) {
        const float value = pixels.residual(column, row), own = pixels.weight(column, row);
        if (IsDefined(value)) sum += own * value, total += own;
      });
      sum = team.Sum(sum), total = team.Sum(total);
      means.Insert(k, sum / total), weight += total;
    }
    const float level = means.Middle();
    if (!IsDefined(level)) return {0, 0};
    return {level, RelativeVariance(kEfficiency * weight, level, pixels.photons)};
  }
};

}  // namespace nightjar
