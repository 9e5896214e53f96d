// The sky of each slit, fitted to its pixels where they lie (Kelson 2003, PASP 115, 688).
//
// It is a cubic spline in p with two knots to a bin, plus *slopes*: a polynomial along the slit in each bin.
// Every coefficient that is fitted adds noise to the spectra, so both parts are held smooth unless a sky line
// is bright enough to need them.
//
// This is what the two fits share. extraction_sky_spline.h and extraction_sky_slopes.h have the fits, and
// extraction_sky_removal.h uses them.
#pragma once

#include "pipeline/kernels/extraction_cells.h"

namespace nightjar::extraction {

inline constexpr int kSplineReach = 5;  // coefficients that touch one bin
inline constexpr int kSplineProducts = 15, kSplineSums = kSplineProducts + kSplineReach;
inline constexpr int kSlopeTerms = 4, kSlopeMoments = 2 * kSlopeTerms - 1;

// The B-splines at `along` bins from a bin's centre, where there is a knot.
NIGHTJAR_HD void SplineBasis(float along, float (&basis)[kSplineReach]) {
  const bool upper = along >= 0;
  const float t = 2 * along + (upper ? 0.f : 1.f), u = 1 - t;
  const float b0 = u * u * u * (1.f / 6), b3 = t * t * t * (1.f / 6);
  const float b1 = 2.f / 3 - t * t * (1 - 0.5f * t), b2 = 1 - b0 - b1 - b3;
  basis[0] = upper ? 0 : b0;
  basis[1] = upper ? b0 : b1;
  basis[2] = upper ? b1 : b2;
  basis[3] = upper ? b2 : b3;
  basis[4] = upper ? b3 : 0;
}

// A slit's coefficients 2 bin to 2 bin + 4 make one bin. The even and the odd have a row each.
struct SkySpline {
  In<float> coefficients;  // bins + 2 wide

  NIGHTJAR_HD float Knot(int slit, int bin, int k) const {
    return coefficients(bin + k / 2, 2 * slit + k % 2);
  }
  NIGHTJAR_HD float At(int slit, int bin, const float (&basis)[kSplineReach]) const {
    float sum = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSplineReach; ++k) sum += basis[k] * Knot(slit, bin, k);
    return sum;
  }
  // How much it changes within two bins or so: the height of a line there.
  NIGHTJAR_HD float Range(int slit, int bin) const {
    float low = kInfinity, high = -kInfinity;
    for (int k = -2; k <= 2; ++k) {
      const float knot = Knot(slit, Clamp(bin + k, 0, coefficients.width - 3), 2);
      low = Min(low, knot), high = Max(high, knot);
    }
    return high - low;
  }
};

// What the fits of the sky see of a cell.
struct SkyData {
  RawCellsOf<In> raw;
  In<float> light;   // of the objects, as far as it is known
  In<float> open;    // 1 clear of them, else 0
  float paired = 0;  // 1 in a nod

  // The variance that the cell would have had if it had read `expected`. Weights that followed a pixel's own
  // noise would pull every mean low.
  NIGHTJAR_HD float VarianceAt(int bin, int row, float expected) const {
    const float variance = raw.variance(bin, row), shot = raw.shot(bin, row), value = raw.value(bin, row);
    const float alone = Max(variance - shot * Max(value, 0.f), 0.002f * variance) + shot * Max(expected, 0.f);
    // In a difference, the two frames' noise moves the variance opposite ways, as far as they are alike.
    const float share = Clamp(Divide(shot * expected, variance + 1e-20f), -1.f, 1.f);
    const float differenced = Max(variance + shot * share * (expected - value), 0.1f * variance);
    return (paired > 0 ? differenced : alone) + 1e-20f;
  }
  NIGHTJAR_HD float Usable(int bin, int row) const {
    const float clear = open(bin, row);
    return raw.variance(bin, row) > 0 ? clear : 0;
  }
};

// The square of a residual in sigma, allowing for a sky that the model has not yet followed along the slit.
NIGHTJAR_HD float SkyMisfit(float residual, float variance, float sky) {
  return Divide(residual * residual, variance + Square(0.02f * sky));
}
// Falls from 1 to 0 at about 4.5 sigma.
NIGHTJAR_HD float KeptShare(float misfit) {
  return Divide(1, 1 + Square(Square(Min(misfit, 1e4f) * (1.f / 20))));
}

// Adds up the bands of each slit. Each band and each slit has `terms` rows.
struct SumBands {
  static constexpr int kPixelsPerThread = 1;
  CellGrid grid;
  int terms = 0;
  In<float> bands;
  Out<float> slits;

  NIGHTJAR_HD Size extent() const { return slits.size(); }
  NIGHTJAR_HD void operator()(int bin, int y) const {
    const SlitRows& slit = grid.slits[y / terms];
    float sum = 0;
    for (int band = slit.first / kBandRows; band < (slit.first + slit.count) / kBandRows; ++band)
      sum += bands(bin, band * terms + y % terms);
    slits(bin, y) = sum;
  }
};

}  // namespace nightjar::extraction
