// The fit of the slopes: how a slit's sky departs from its spline along the slit.
#pragma once

#include "pipeline/kernels/extraction_sky.h"

namespace nightjar::extraction {

// Moments in SlitRows::Height of the weights and of what the spline leaves, and the sky's mean level.
struct SumSkySlopes {
  static constexpr int kPixelsPerThread = 1;
  static constexpr int kResiduals = kSlopeMoments, kLevel = kResiduals + kSlopeTerms, kAlong = kLevel + 1,
                       kCount = kAlong + 1, kSums = kCount + 1;
  CellGrid grid;
  SkyData data;
  SkySpline spline;
  Out<float> sums;  // kSums rows for each band

  NIGHTJAR_HD Size extent() const { return grid.bands(); }
  NIGHTJAR_HD void operator()(int bin, int band) const {
    float total[kSums] = {};
    NIGHTJAR_UNROLL
    for (int k = 0; k < kBandRows; ++k) Add(grid.slit_of_band[band], bin, band * kBandRows + k, total);
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSums; ++k) sums(bin, band * kSums + k) = total[k];
  }

  NIGHTJAR_HD void Add(int slit, int bin, int row, float (&total)[kSums]) const {
    float basis[kSplineReach];
    SplineBasis(data.raw.along(bin, row), basis);
    const float sky = spline.At(slit, bin, basis), light = data.light(bin, row);
    const float residual = data.raw.value(bin, row) - light - sky,
                variance = data.VarianceAt(bin, row, sky + light);
    const float kept = data.Usable(bin, row) * KeptShare(SkyMisfit(residual, variance, sky));
    const float height = grid.slits[slit].Height(static_cast<float>(row));
    float term = Divide(kept, variance);
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSlopeMoments; ++k) {
      total[k] += term;
      if (k < kSlopeTerms) total[kResiduals + k] += term * residual;
      term *= height;
    }
    total[kLevel] += kept * (data.raw.level(bin, row) - Max(light, 0.f));
    total[kAlong] += kept * data.raw.along(bin, row);
    total[kCount] += kept;
  }
};

// Least squares along the slit, in polynomials that are orthonormal under the weights. The constant is left
// out, so that the slopes do not move the mean that the spline has fitted.
struct SlopeFit {
  double moments[kSlopeMoments] = {}, residuals[kSlopeTerms] = {};
  double basis[kSlopeTerms][kSlopeTerms] = {};  // power series; zero where the data do not give one

  NIGHTJAR_HD void Add(In<float> sums, int slit, int bin) {
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSlopeMoments; ++k) moments[k] += sums(bin, slit * SumSkySlopes::kSums + k);
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSlopeTerms; ++k)
      residuals[k] += sums(bin, slit * SumSkySlopes::kSums + SumSkySlopes::kResiduals + k);
  }
  NIGHTJAR_HD double Product(const double* a, const double* b) const {
    double sum = 0;
    for (int i = 0; i < kSlopeTerms; ++i) {
      for (int j = 0; j < kSlopeTerms; ++j) sum += a[i] * b[j] * moments[i + j];
    }
    return sum;
  }
  NIGHTJAR_HD void Orthonormalise(int degree) {
    double least = 1e-30;
    for (int n = 0; n <= degree; ++n) {
      basis[n][n] = 1;
      for (int m = 0; m < n; ++m) {
        const double overlap = Product(basis[n], basis[m]);
        for (int k = 0; k <= m; ++k) basis[n][k] -= overlap * basis[m][k];
      }
      // Each degree keeps a quarter of the norm on an open slit. Far less means sky at one end alone.
      const double norm = Product(basis[n], basis[n]), scale = norm > least ? 1 / sqrt(norm) : 0;
      for (int k = 0; k <= n; ++k) basis[n][k] *= scale;
      if (scale == 0) return;
      least = (n == 0 ? moments[0] : least) * 0.06;
    }
  }
  // In sigma.
  NIGHTJAR_HD double Amplitude(int n) const {
    double sum = 0;
    for (int k = 0; k < kSlopeTerms; ++k) sum += basis[n][k] * residuals[k];
    return sum;
  }
};

// The slopes that many bins share, as from scattered light or from a flat that lit the slit otherwise.
struct FitBroadSlopes {
  static constexpr int kBins = 96;
  CellGrid grid;
  In<float> sums;
  Out<float> broad;  // a column for each kBins, and kSlopeTerms rows for each slit

  NIGHTJAR_HD int count() const { return broad.width * grid.slit_count; }
  template <class Team>
  NIGHTJAR_HD void operator()(int item, Team team) const {
    const int block = item % broad.width, slit = item / broad.width;
    SlopeFit fit;
    for (int bin = block * kBins + team.rank(); bin < Min((block + 1) * kBins, grid.bins); bin += Team::kSize)
      fit.Add(sums, slit, bin);
    for (double& moment : fit.moments) moment = team.Sum(static_cast<float>(moment));
    for (double& residual : fit.residuals) residual = team.Sum(static_cast<float>(residual));
    if (team.rank() != 0) return;
    fit.Orthonormalise(grid.slits[slit].slope_terms);
    for (int k = 0; k < kSlopeTerms; ++k) {
      double sum = 0;
      for (int n = 1; n < kSlopeTerms; ++n) sum += fit.Amplitude(n) * fit.basis[n][k];
      broad(block, slit * kSlopeTerms + k) = static_cast<float>(sum);
    }
  }
};

// What the broad slopes leave in a bin.
struct BinSlopes {
  SlopeFit fit;
  double series[kSlopeTerms] = {};      // of the broad slopes
  double amplitudes[kSlopeTerms] = {};  // of each polynomial of `fit` beyond them, in sigma
};

struct SlopeEvidence {
  CellGrid grid;
  In<float> sums, broad;
  SkySpline spline;

  // The square of the height of a line there, in the sigma of an amplitude.
  NIGHTJAR_HD float LineSquare(int slit, int bin) const {
    return Square(spline.Range(slit, bin)) * sums(bin, slit * SumSkySlopes::kSums);
  }
  NIGHTJAR_HD void Measure(int slit, int bin, BinSlopes& found) const {
    SlopeFit& fit = found.fit;
    fit.Add(sums, slit, bin);
    fit.Orthonormalise(grid.slits[slit].slope_terms);
    for (int k = 0; k < kSlopeTerms; ++k) found.series[k] = Broad(slit, bin, k);
    for (int n = 1; n < kSlopeTerms; ++n)
      found.amplitudes[n] = fit.Amplitude(n) - fit.Product(fit.basis[n], found.series);
  }
  NIGHTJAR_HD float Broad(int slit, int bin, int term) const {
    const float at = Clamp((bin + 0.5f) / FitBroadSlopes::kBins - 0.5f, 0.f, broad.width - 1.f);
    const int left = static_cast<int>(at), row = slit * kSlopeTerms + term;
    return broad(left, row) + (at - left) * (broad(Min(left + 1, broad.width - 1), row) - broad(left, row));
  }
};

// How far each slit's lines are from the model along it, as the square of a share of their heights.
struct MeasureLineErrors {
  static constexpr float kUsual = 0.005f, kLeast = 0.001f, kMost = 0.05f;
  // The error is the same in every frame and the noise is not, so it counts for more than one frame shows.
  static constexpr float kCaution = 4;
  SlopeEvidence evidence;
  float* squares = nullptr;  // one for each slit

  NIGHTJAR_HD int count() const { return evidence.grid.slit_count; }
  template <class Team>
  NIGHTJAR_HD void operator()(int slit, Team team) const {
    float excess = 0, total = 0;
    for (int bin = team.rank(); bin < evidence.grid.bins; bin += Team::kSize) {
      const float line = evidence.LineSquare(slit, bin), usual = kUsual * kUsual * line;
      if (!(usual > 0.05f)) continue;
      BinSlopes found;
      evidence.Measure(slit, bin, found);
      const float weight = usual / Square(1 + usual);
      for (int n = 1; n < kSlopeTerms; ++n) {
        if (found.fit.basis[n][n] == 0) continue;
        excess += weight * (Square(static_cast<float>(found.amplitudes[n])) - 1), total += weight * line;
      }
    }
    excess = team.Sum(excess), total = team.Sum(total);
    const float square = total > 0 ? kCaution * excess / total : 0;
    if (team.rank() == 0) squares[slit] = Clamp(Or(square, kMost), kLeast * kLeast, kMost * kMost);
  }
};

// The mean of a bin's cells of sky.
struct SkyLevel {
  float light = kNan;
  float along = 0;  // where their pixels lie, from its centre
};

// Adds what a bin needs of its own, where a line's tilt, width or height is not quite the model's.
struct FitLineSlopes {
  static constexpr int kPixelsPerThread = 1;
  static constexpr double kSplineFreedom = 0.85;  // the spline's noise, over that of a plain mean of the bin
  SlopeEvidence evidence;
  const float* line_errors = nullptr;  // of MeasureLineErrors
  Out<float> slopes;                   // kSlopeTerms rows for each slit, and a spare column at each end
  Out<float> leverage;  // kSlopeMoments rows: a series for the sky's variance over that of a cell
  Out<SkyLevel> level;  // one row

  NIGHTJAR_HD Size extent() const { return level.size(); }
  NIGHTJAR_HD void operator()(int bin, int slit) const {
    BinSlopes found;
    evidence.Measure(slit, bin, found);
    const SlopeFit& fit = found.fit;
    double spread[kSlopeMoments] = {kSplineFreedom};
    const double prior = line_errors[slit] * evidence.LineSquare(slit, bin), gain = prior / (prior + 1);
    for (int n = 1; n < kSlopeTerms; ++n) {
      for (int i = 0; i < kSlopeTerms; ++i) {
        found.series[i] += gain * found.amplitudes[n] * fit.basis[n][i];
        for (int j = 0; j < kSlopeTerms; ++j)
          spread[i + j] += gain * gain * fit.moments[0] * fit.basis[n][i] * fit.basis[n][j];
      }
    }
    const int first = slit * SumSkySlopes::kSums;
    const float count = evidence.sums(bin, first + SumSkySlopes::kCount);
    for (int k = 0; k < kSlopeTerms; ++k)
      slopes(bin + 1, slit * kSlopeTerms + k) = static_cast<float>(found.series[k]);
    for (int k = 0; k < kSlopeMoments; ++k)
      leverage(bin, slit * kSlopeMoments + k) = static_cast<float>(spread[k]) / Max(count, 0.01f);
    level(bin, slit) = count > 0.5f ? SkyLevel{evidence.sums(bin, first + SumSkySlopes::kLevel) / count,
                                               evidence.sums(bin, first + SumSkySlopes::kAlong) / count}
                                    : SkyLevel{};
  }
};

}  // namespace nightjar::extraction
