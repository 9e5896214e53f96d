// The fit of the spline that is a slit's sky, the same all along it.
#pragma once

#include "pipeline/kernels/extraction_sky.h"

namespace nightjar::extraction {

enum class SkyRound {
  kFirst,   // weighted by the pixels' own variances, which already tames cosmic rays
  kRobust,  // with heavy-tailed weights, which recover from a poor start
  kLast,    // with all the weight that a good pixel deserves
};

// The normal equations of each bin, for each band of rows.
struct SumSkySpline {
  static constexpr int kPixelsPerThread = 1;
  CellGrid grid;
  SkyData data;
  SkySpline before;
  SkyRound round = SkyRound::kFirst;
  Out<float> sums;  // kSplineSums rows for each band

  NIGHTJAR_HD Size extent() const { return grid.bands(); }
  NIGHTJAR_HD void operator()(int bin, int band) const {
    float total[kSplineSums] = {};
    NIGHTJAR_UNROLL
    for (int k = 0; k < kBandRows; ++k) Add(grid.slit_of_band[band], bin, band * kBandRows + k, total);
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSplineSums; ++k) sums(bin, band * kSplineSums + k) = total[k];
  }

  NIGHTJAR_HD void Add(int slit, int bin, int row, float (&total)[kSplineSums]) const {
    float basis[kSplineReach];
    SplineBasis(data.raw.along(bin, row), basis);
    const float sky = before.At(slit, bin, basis), light = data.light(bin, row);
    const float value = data.raw.value(bin, row) - light, own_variance = data.raw.variance(bin, row) + 1e-20f;
    const float variance = data.VarianceAt(bin, row, sky + light),
                misfit = SkyMisfit(value - sky, variance, sky);
    const float kept = round == SkyRound::kLast ? KeptShare(misfit) : Divide(6, 6 + misfit);
    const float weight = data.Usable(bin, row) *
                         (round == SkyRound::kFirst ? Divide(1, own_variance) : Divide(kept, variance));
    int product = 0;
    NIGHTJAR_UNROLL
    for (int i = 0; i < kSplineReach; ++i) {
      NIGHTJAR_UNROLL
      for (int j = 0; j <= i; ++j) total[product++] += weight * basis[i] * basis[j];
      total[kSplineProducts + i] += weight * basis[i] * value;
    }
  }
};

// A coefficient hardly depends on pixels eight bins away, so each thread solves a short stretch with its
// margins, and keeps the middle.
struct SolveSkySpline {
  static constexpr int kPixelsPerThread = 1;
  static constexpr int kStretch = 16, kMargin = 8, kBins = kStretch + 2 * kMargin, kUnknowns = 2 * kBins + 3;
  // Penalties on the fourth difference, as shares of a bin's weight. The stiffest passes what a
  // spectrograph can resolve, and stops what changes within a pixel.
  static constexpr double kStiffest = 0.03, kLoosest = 1e-4;
  CellGrid grid;
  In<float> sums;  // kSplineSums rows for each slit
  SkySpline before;
  bool is_first = false;  // then nothing says yet where the lines are
  Out<float> coefficients;

  // Gaussian elimination within the band. The equations of the next five unknowns stay in registers.
  struct Window {
    double matrix[kSplineReach][kSplineReach] = {}, right[kSplineReach] = {};  // the lower triangle
  };
  // An unknown is `value` less `factors` times the four after it.
  struct Eliminated {
    double value, factors[kSplineReach - 1];
  };

  NIGHTJAR_HD Size extent() const { return {DivideUp(coefficients.width, kStretch), grid.slit_count}; }
  NIGHTJAR_HD void operator()(int stretch, int slit) const {
    const int first = stretch * kStretch - kMargin;
    const double mean = RoughWeight(slit, first), ridge = 1e-9 * mean;
    Window window;
    Eliminated unknowns[kUnknowns];
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < kBins; ++k) {
      const double weight = AddBin(slit, first + k, window) + 1e-3 * mean;
      const double line = grid.slits[slit].sharpness * before.Range(slit, first + k);
      const double stiff =
          is_first ? 10 * kLoosest * weight : kStiffest * weight / (1 + kStiffest * weight * line * line);
      const double penalty = stiff + kLoosest * weight;
      Penalise(penalty, window);
      unknowns[2 * k] = Eliminate(ridge, window);
      Penalise(k + 1 < kBins ? penalty : 0, window);
      unknowns[2 * k + 1] = Eliminate(ridge, window);
    }
    for (int i = 2 * kBins; i < kUnknowns; ++i) unknowns[i] = Eliminate(ridge, window);

    double a = 0, b = 0, c = 0, d = 0;  // the solution after `i`
    for (int i = kUnknowns - 1; i >= 2 * kMargin; --i) {
      const double* factors = unknowns[i].factors;
      const double value =
          unknowns[i].value - factors[3] * d - factors[2] * c - factors[1] * b - factors[0] * a;
      d = c, c = b, b = a, a = value;
      if (i < 2 * (kMargin + kStretch) && first + i / 2 < coefficients.width)
        coefficients(first + i / 2, 2 * slit + i % 2) = static_cast<float>(value);
    }
  }

  // Of a bin, over the stretch. The square of the middle B-spline averages a quarter.
  NIGHTJAR_HD float RoughWeight(int slit, int first) const {
    constexpr int kMiddleProduct = 5;
    float sum = 1e-20f;
    NIGHTJAR_UNROLL
    for (int k = 0; k < kBins; ++k)
      sum += sums(Clamp(first + k, 0, grid.bins - 1), slit * kSplineSums + kMiddleProduct);
    return sum * (4.f / kBins);
  }

  // Returns the bin's weight.
  NIGHTJAR_HD double AddBin(int slit, int bin, Window& window) const {
    if (bin < 0 || bin >= grid.bins) return 0;
    double weight = 0;
    NIGHTJAR_UNROLL
    for (int i = 0; i < kSplineReach; ++i) {
      NIGHTJAR_UNROLL
      for (int j = 0; j <= i; ++j) {
        const float sum = sums(bin, slit * kSplineSums + i * (i + 1) / 2 + j);
        window.matrix[i][j] += sum;
        weight += i == j ? sum : 2 * sum;
      }
      window.right[i] += sums(bin, slit * kSplineSums + kSplineProducts + i);
    }
    return weight;
  }

  NIGHTJAR_HD static void Penalise(double penalty, Window& window) {
    const double difference[kSplineReach] = {1, -4, 6, -4, 1};
    NIGHTJAR_UNROLL
    for (int i = 0; i < kSplineReach; ++i) {
      NIGHTJAR_UNROLL
      for (int j = 0; j <= i; ++j) window.matrix[i][j] += penalty * (difference[i] * difference[j]);
    }
  }

  // Takes out the first unknown, and moves the window on by one.
  NIGHTJAR_HD static Eliminated Eliminate(double ridge, Window& window) {
    constexpr int kLast = kSplineReach - 1;
    const double inverse = 1 / (fabs(window.matrix[0][0]) + ridge), right = window.right[0];
    double column[kLast];
    Eliminated unknown;
    unknown.value = right * inverse;
    NIGHTJAR_UNROLL
    for (int i = 0; i < kLast; ++i) {
      column[i] = window.matrix[i + 1][0];
      unknown.factors[i] = column[i] * inverse;
      NIGHTJAR_UNROLL
      for (int j = 0; j <= i; ++j)
        window.matrix[i][j] = window.matrix[i + 1][j + 1] - unknown.factors[i] * column[j];
      window.right[i] = window.right[i + 1] - unknown.factors[i] * right;
    }
    NIGHTJAR_UNROLL
    for (int j = 0; j <= kLast; ++j) window.matrix[kLast][j] = 0;
    window.right[kLast] = 0;
    return unknown;
  }
};

}  // namespace nightjar::extraction
