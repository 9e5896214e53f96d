// Taking the fitted sky from the cells, and judging what is left.
#pragma once

#include "pipeline/kernels/extraction_sky_slopes.h"

namespace nightjar::extraction {

struct SubtractSlitSky {
  CellGrid grid;
  SkyData data;
  SkySpline spline;
  In<float> slopes;
  In<Flags> faults;
  float unknown_light = 0;  // 1 in a nod whose `light` is not known: the variance then keeps the objects'
  Out<float> value, weight, shot;
  Out<float> tolerance;  // what a cell may read without being a cosmic ray; infinite if it cannot be used
  Out<Flags> flags;      // a copy of `faults`, for FindRays to add to

  NIGHTJAR_HD float Slope(int slit, int bin, float height) const {
    float sum = 0;
    NIGHTJAR_UNROLL
    for (int k = kSlopeTerms - 1; k >= 0; --k) sum = sum * height + slopes(bin + 1, slit * kSlopeTerms + k);
    return sum;
  }

  NIGHTJAR_HD Size extent() const { return grid.size(); }
  NIGHTJAR_HD void operator()(int bin, int row) const {
    const int slit = grid.SlitOf(row);
    float basis[kSplineReach];
    SplineBasis(data.raw.along(bin, row), basis);
    const float height = grid.slits[slit].Height(static_cast<float>(row));
    const float before = Slope(slit, bin - 1, height), here = Slope(slit, bin, height),
                after = Slope(slit, bin + 1, height), along = data.raw.along(bin, row);
    // The slopes are means over their bins. This parabola has the same.
    const float sky = spline.At(slit, bin, basis) + here + 0.5f * along * (after - before) +
                      0.5f * (along * along - 1.f / 12) * (before + after - 2 * here);

    const float light = data.light(bin, row), gain = data.raw.shot(bin, row), read = data.raw.value(bin, row);
    const float with_light = data.VarianceAt(bin, row, sky + light), without = data.VarianceAt(bin, row, sky);
    const float variance =
        data.paired > 0 ? Max(with_light - gain * Max(light, 0.f), 0.01f * with_light) : without;
    const float own = data.raw.variance(bin, row), level = data.raw.level(bin, row);
    // The variance of a difference holds that of a cosmic ray, which must not hide it.
    const float quiet = data.paired > 0 ? Max(own - gain * fabsf(read - sky), 0.01f * own) : without;
    const float bright = data.paired > 0 ? Min(level, level - read) : sky;
    value(bin, row) = own > 0 ? read - sky : 0;
    weight(bin, row) = own > 0 ? Divide(1, variance) : 0;
    flags(bin, row) = faults(bin, row);
    shot(bin, row) = gain * (1 - unknown_light);
    tolerance(bin, row) = own > 0 ? 5 * sqrtf(quiet) + 0.02f * fabsf(bright) : kInfinity;
  }
};

struct SkyVerdict {
  float squares = 0, count = 0;            // of the residuals in sigma, clear of the objects
  float line_squares = 0, line_count = 0;  // those under sky lines
  float rays = 0;
};

struct JudgeSky {
  static constexpr int kParts = 8;  // of a band
  CellGrid grid;
  CellsOf<In> cells;
  In<float> light, open;
  const SkyLevel* levels = nullptr;
  SkyVerdict* verdicts = nullptr;  // one for each part

  NIGHTJAR_HD int count() const { return grid.bands().height * kParts; }
  template <class Team>
  NIGHTJAR_HD void operator()(int item, Team team) const {
    const int band = item / kParts, part = item % kParts, end = (part + 1) * grid.bins / kParts;
    SkyVerdict own;
    for (int bin = part * grid.bins / kParts + team.rank(); bin < end; bin += Team::kSize) {
      float squares = 0, counted = 0;
      for (int row = band * kBandRows; row < (band + 1) * kBandRows; ++row) {
        const float weight = cells.weight(bin, row) * open(bin, row);
        squares += Min(Square(cells.value(bin, row) - light(bin, row)) * weight, 100.f);
        counted += weight > 0 ? 1.f : 0.f;
        own.rays += (cells.flags(bin, row) & flag::kCosmicRay) != 0 ? 1.f : 0.f;
      }
      const float line = IsLine(grid.slit_of_band[band], bin) ? 1 : 0;
      own.squares += squares, own.count += counted;
      own.line_squares += line * squares, own.line_count += line * counted;
    }
    const SkyVerdict all = {team.Sum(own.squares), team.Sum(own.count), team.Sum(own.line_squares),
                            team.Sum(own.line_count), team.Sum(own.rays)};
    if (team.rank() == 0) verdicts[item] = all;
  }

  NIGHTJAR_HD bool IsLine(int slit, int bin) const {
    const SkyLevel* level = levels + slit * grid.bins;
    float lowest = kInfinity;
    for (int k = -15; k <= 15; k += 6)
      lowest = Min(lowest, Or(level[Clamp(bin + k, 0, grid.bins - 1)].light, kInfinity));
    return level[bin].light > 2 * Max(lowest, 10.f);
  }
};

}  // namespace nightjar::extraction
