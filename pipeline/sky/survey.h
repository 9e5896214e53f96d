// A frame's coarse cells as points to which stiff surfaces are fitted.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "pipeline/geometry/transform.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {

inline constexpr int kPlaneTerms = 3, kQuadraticTerms = 6;

// Positions run from -1 to 1 across the frame.
inline Point CellCentre(int x, int y, Size grid) {
  return {(2.0 * x + 1) / grid.width - 1, (2.0 * y + 1) / grid.height - 1};
}

// A polynomial in such positions: 1, u, v, u^2, uv, v^2.
struct SkySurface {
  std::array<double, kQuadraticTerms> coefficients = {};

  static std::array<double, kQuadraticTerms> Terms(Point p) {
    return {1, p.x, p.y, p.x * p.x, p.x * p.y, p.y * p.y};
  }
  double operator()(Point p) const;
};

struct SkySurvey {
  explicit SkySurvey(const Image<CellLevel>& cells);

  Point Centre(std::size_t cell) const {
    return CellCentre(static_cast<int>(cell) % grid.width, static_cast<int>(cell) / grid.width, grid);
  }
  // What `other` has at each cell's place, by interpolation; NaN beyond its edge. `to_other` takes pixels
  // of this frame to pixels of that one, and both frames are of `size`.
  std::vector<double> Resample(const SkySurvey& other, const Affine& to_other, Size size) const;
  // The levels less a surface.
  std::vector<double> Above(const SkySurface& surface) const;

  // By weighted least squares. With `extra`, a value for each cell, that is fitted too, and `strength` gets
  // its coefficient.
  SkySurface Fit(int terms, std::span<const double> weights, std::span<const double> extra = {},
                 double* strength = nullptr) const;
  // The surface that has a tenth of the cells below it, however bright the others are.
  SkySurface Floor(int terms) const;

  Size grid;
  std::vector<double> levels;  // ADU/s; NaN for a cell without one
  int known = 0;               // cells with a level
  double noise = NAN;          // ADU/s in one pixel
  double error = NAN;          // of a cell's level
};

// Weighted least squares. `basis` has `terms` numbers for each value; a NaN value is missing.
std::vector<double> FitWeighted(std::span<const double> basis, int terms, std::span<const double> values,
                                std::span<const double> weights);

}  // namespace nightjar
