// A point source's light, and the sky around it: what fitting and measuring a stack's sources share.
#pragma once

#include "pipeline/kernels/boxes.h"
#include "pipeline/kernels/source_search.h"

namespace nightjar {

// A table of the PSF by elliptical radius, as in census::Psf.
struct RadialLight {
  static constexpr int kStepsInSigma = 8, kSigmas = 12, kLast = kStepsInSigma * kSigmas;

  const float* table;  // kLast + 2 values, of which the last two are 0

  // `radius` is in steps, and so is the slope.
  NIGHTJAR_HD float At(float radius, float& slope) const {
    const float held = Min(radius, static_cast<float>(kLast));
    const int step = static_cast<int>(held);
    const float inner = table[step];
    slope = table[step + 1] - inner;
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
  // The flux with which it has been subtracted there: its own, or 0.
  NIGHTJAR_HD float DrawnFlux(int column, int row) const {
    const float dx = fabsf(static_cast<float>(column) - rintf(x)),
                dy = fabsf(static_cast<float>(row) - rintf(y));
    return Max(dx, dy) <= static_cast<float>(reach) ? flux : 0.f;
  }
  NIGHTJAR_HD float Drawn(RadialLight profile, int column, int row) const {
    return DrawnFlux(column, row) * Share(profile, column, row);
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
  NIGHTJAR_HD static LocalSky Around(SourcePixels pixels, float x, float y, int inner, Team team) {
    constexpr float kEfficiency = 0.8f;  // of the middle half's mean, in drizzled noise
    const int reach = inner / 2 + 1, distance = inner + reach + 1;
    EightSorted means{};
    float weight = 0;
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 8; ++k) {
      const int place = k < 4 ? k : k + 1;
      Rect box = BoxAround(x, y, reach);
      box.x += (place % 3 - 1) * distance, box.y += (place / 3 - 1) * distance;
      float sums[2];
      SumInBox(box, 1, pixels.residual.size(), team, sums, [&](int column, int row, float(&parts)[2]) {
        const float own = pixels.weight(column, row), light = own * pixels.residual(column, row);
        parts[0] = IsDefined(light) ? light : 0.f, parts[1] = IsDefined(light) ? own : 0.f;
      });
      means.Insert(k, sums[0] / sums[1]), weight += sums[1];
    }
    const float level = means.Middle();
    if (!IsDefined(level)) return {0, 0};
    return {level, RelativeVariance(kEfficiency * weight, level, pixels.photons)};
  }
};

}  // namespace nightjar
