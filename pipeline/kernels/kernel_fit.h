// The sums of a least-squares fit of a convolution kernel to stamps (Alard and Lupton 1998, ApJ 503, 325;
// Alard 2000, A&AS 144, 363). Each pixel of a stamp is one row of a design matrix.
#pragma once

#include "pipeline/kernels/template_warp.h"

namespace nightjar::difference {

// The columns of a row: the source through each function of the basis, two of zeros, and these three.
inline constexpr int kBasisFunctions = 35;
inline constexpr int kUsedColumn = 37;  // 1 for a pixel that counts, and not weighted
inline constexpr int kSkyColumn = 38;
inline constexpr int kTargetColumn = 39;
inline constexpr int kColumns = 40;
// A thread takes this many columns, which are one vector on a CPU.
inline constexpr int kRun = 8, kRuns = kColumns / kRun;

// 1, u, v, u^2, uv and v^2 over the field.
inline constexpr int kFieldTerms = 6;

struct Corner {
  int x, y;
};

// Each function of the basis is a profile along x times one along y. This applies the first.
struct FilterStampRows {
  static constexpr int kPixelsPerThread = 1;

  In<float> source;
  const Corner* corners;  // of the stamps
  In<float> profiles;     // a row of kColumns for each tap
  int side;
  Out<float> rows;  // side * kColumns wide; for each stamp, side + taps - 1 of them

  NIGHTJAR_HD Size extent() const { return {side * kRuns, rows.height}; }
  NIGHTJAR_HD void operator()(int index, int row) const {
    const int taps = profiles.height, height = side + taps - 1, first = index % kRuns * kRun;
    const Corner corner = corners[row / height];
    const int left = corner.x + index / kRuns - taps / 2, y = corner.y + row % height - taps / 2;
    float sums[kRun] = {};
    for (int tap = 0; tap < taps; ++tap) {
      const float value = source.Contains(left + tap, y) ? Or(source(left + tap, y), 0.f) : 0.f;
      const float* weights = profiles.data + static_cast<std::ptrdiff_t>(tap) * kColumns + first;
      for (int k = 0; k < kRun; ++k) sums[k] += value * LoadConstant(weights + k);
    }
    float* out = &rows(index * kRun, row);
    for (int k = 0; k < kRun; ++k) out[k] = sums[k];
  }
};

// Applies the profiles along y, and weights the rows.
struct FillDesign {
  static constexpr int kPixelsPerThread = 1;

  In<float> rows;
  const Corner* corners;
  In<float> profiles;
  In<float> target;
  In<float> weights;  // 1 / sigma; 0 where the target is undefined
  int side;
  Out<float> design;  // side * kColumns wide; for each stamp, `side` rows

  // Noise in the source pulls the kernel towards a blunter one, and a stamp's outer pixels bring little else.
  NIGHTJAR_HD float Taper(int column, int row) const {
    const float middle = 0.5f * static_cast<float>(side - 1);
    const float distance2 =
        Square(static_cast<float>(column) - middle) + Square(static_cast<float>(row) - middle);
    return Max(1 / (1 + Square(9 * distance2 / Square(middle))), 0.3f);
  }

  NIGHTJAR_HD Size extent() const { return {side * kRuns, design.height}; }
  NIGHTJAR_HD void operator()(int index, int row) const {
    const int taps = profiles.height, stamp = row / side, first = index % kRuns * kRun;
    const int x = corners[stamp].x + index / kRuns, y = corners[stamp].y + row % side;
    const float weight = weights.Contains(x, y) ? weights(x, y) * Taper(index / kRuns, row % side) : 0.f;
    const std::ptrdiff_t lowest = stamp * (side + taps - 1) + row % side;
    float sums[kRun] = {};
    for (int tap = 0; tap < taps; ++tap) {
      const float* values =
          rows.data + (lowest + tap) * rows.width + static_cast<std::ptrdiff_t>(index) * kRun;
      const float* along = profiles.data + static_cast<std::ptrdiff_t>(tap) * kColumns + first;
      for (int k = 0; k < kRun; ++k) sums[k] += LoadConstant(values + k) * LoadConstant(along + k);
    }
    float* out = &design(index * kRun, row);
    for (int k = 0; k < kRun; ++k) out[k] = weight * sums[k];
    if (first + kRun < kColumns) return;
    out[kUsedColumn - first] = weight > 0 ? 1.f : 0.f;
    out[kSkyColumn - first] = weight;
    out[kTargetColumn - first] = weight > 0 ? weight * target(x, y) : 0.f;
  }
};

// The products of each stamp's columns. In double precision, since the functions are much alike.
struct SumProducts {
  static constexpr int kPixelsPerThread = 1;

  const float* design;
  int pixels;            // in a stamp
  Out<double> products;  // a row of kColumns^2 for each stamp

  NIGHTJAR_HD Size extent() const { return {kColumns * kRuns, products.height}; }
  NIGHTJAR_HD void operator()(int index, int stamp) const {
    const float* row = design + static_cast<std::ptrdiff_t>(stamp) * pixels * kColumns;
    const int own = index / kRuns, first = index % kRuns * kRun;
    double sums[kRun] = {};
    for (int pixel = 0; pixel < pixels; ++pixel, row += kColumns) {
      const double value = LoadConstant(row + own);
      for (int k = 0; k < kRun; ++k) sums[k] += value * LoadConstant(row + first + k);
    }
    double* out = &products(index * kRun, stamp);
    for (int k = 0; k < kRun; ++k) out[k] = sums[k];
  }
};

// Gives each stamp a sky level of its own, by taking that unknown out of its products.
struct EliminateSky {
  In<double> products;
  Out<double> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int index, int stamp) const {
    const int i = index / kColumns, j = index % kColumns, sky = kSkyColumn * kColumns;
    const double total = products(sky + kSkyColumn, stamp);
    const bool counts = i != kUsedColumn && total > 0;
    out(index, stamp) =
        products(index, stamp) - (counts ? products(sky + i, stamp) * products(sky + j, stamp) / total : 0.0);
  }
};

// One coefficient of the fit.
struct Unknown {
  int column, term;
};

// The normal equations. The last unknown is the target, so that the last row is their right side.
struct SumNormals {
  static constexpr int kPixelsPerThread = 1;

  In<double> products;
  In<double> terms;  // kFieldTerms for each stamp, times the root of its weight
  const Unknown* unknowns;
  Out<double> normals;

  NIGHTJAR_HD Size extent() const { return normals.size(); }
  NIGHTJAR_HD void operator()(int i, int j) const {
    const Unknown a = unknowns[i], b = unknowns[j];
    double sum = 0;
    for (int stamp = 0; stamp < products.height; ++stamp)
      sum += products(b.column * kColumns + a.column, stamp) * terms(a.term, stamp) * terms(b.term, stamp);
    normals(i, j) = sum;
  }
};

// Each stamp's chi-squared, in a part for each column. kUsedColumn gets its count of pixels instead.
struct SumMisfits {
  static constexpr int kPixelsPerThread = 1;

  In<double> products;
  In<double> coefficients;  // kColumns for each stamp, with -1 for the target
  Out<double> parts;

  NIGHTJAR_HD Size extent() const { return parts.size(); }
  NIGHTJAR_HD void operator()(int column, int stamp) const {
    double sum = 0;
    for (int k = 0; k < kColumns; ++k) sum += products(column * kColumns + k, stamp) * coefficients(k, stamp);
    parts(column, stamp) = column == kUsedColumn ? products(column * kColumns + column, stamp)
                                                 : sum * coefficients(column, stamp);
  }
};

// The weights of both fits. However bright a pixel is, it is trusted only to 0.2%.
struct WeighPixels {
  In<float> science, science_variance, template_variance;
  In<Flags> science_flags, template_flags;
  float template_factor;  // that brings its variance to tonight's units
  Out<float> weights;

  NIGHTJAR_HD Size extent() const { return weights.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float variance =
        science_variance(x, y) + template_factor * template_variance(x, y) + Square(0.002f * science(x, y));
    const int saturated = (science_flags(x, y) | template_flags(x, y)) & flag::kSaturated;
    weights(x, y) = saturated == 0 ? Or(1 / sqrtf(variance), 0.f) : 0.f;
  }
};

struct PointSource {
  float x, y, flux;
};

// Stars as no telescope has blurred them: the kernel that takes these to an image is its PSF. They lie at
// least kSide apart, on a plane of zeros.
struct DrawPoints {
  static constexpr int kPixelsPerThread = 1;
  static constexpr int kSide = 6;

  const PointSource* points;
  int point_count;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return {kSide * kSide, point_count}; }
  NIGHTJAR_HD void operator()(int index, int which) const {
    const PointSource point = points[which];
    const int x = static_cast<int>(floorf(point.x)) - 2 + index % kSide,
              y = static_cast<int>(floorf(point.y)) - 2 + index / kSide;
    if (x < 0 || y < 0 || x >= out.width || y >= out.height) return;
    out(x, y) = point.flux * CubicWeight(static_cast<float>(x) - point.x) *
                CubicWeight(static_cast<float>(y) - point.y);
  }
};

using KernelFitOperations = Operations<FilterStampRows, FillDesign, SumProducts, EliminateSky, SumNormals,
                                       SumMisfits, WeighPixels, DrawPoints>;

}  // namespace nightjar::difference
