#include "pipeline/sky/survey.h"

#include <algorithm>
#include <numeric>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// A parabola through the nearest three cells along each axis. Positions are in cells.
double LevelBetweenCells(const SkySurvey& survey, Point at) {
  const auto [width, height] = survey.grid;
  if (std::min(width, height) < 3) return NAN;
  if (!(at.x > -0.5 && at.y > -0.5 && at.x < width - 0.5 && at.y < height - 0.5)) return NAN;
  const int x = std::clamp(static_cast<int>(std::lround(at.x)), 1, width - 2),
            y = std::clamp(static_cast<int>(std::lround(at.y)), 1, height - 2);
  const auto taps = [](double t) { return std::array{0.5 * t * (t - 1), 1 - t * t, 0.5 * t * (t + 1)}; };
  const auto along = taps(at.x - x), across = taps(at.y - y);
  double sum = 0;
  for (int k = 0; k < 9; ++k)
    sum += along[k % 3] * across[k / 3] * survey.levels[(y + k / 3 - 1) * width + x + k % 3 - 1];
  return sum;
}

}  // namespace

double SkySurface::operator()(Point p) const {
  return std::inner_product(coefficients.begin(), coefficients.end(), Terms(p).begin(), 0.0);
}

std::vector<double> FitWeighted(std::span<const double> basis, int terms, std::span<const double> values,
                                std::span<const double> weights) {
  std::vector<double> normal(static_cast<std::size_t>(terms) * terms), right(terms);
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (std::isnan(values[k]) || !(weights[k] > 0)) continue;
    const double* row = &basis[k * terms];
    for (int i = 0; i < terms; ++i) {
      right[i] += weights[k] * row[i] * values[k];
      for (int j = 0; j < terms; ++j) normal[i * terms + j] += weights[k] * row[i] * row[j];
    }
  }
  // Terms that the points cannot tell from the first stay small.
  for (int i = 1; i < terms; ++i) normal[i * terms + i] *= 1 + 1e-7;
  return SolveSymmetric(normal, right);
}

SkySurvey::SkySurvey(const Image<CellLevel>& cells) : grid{cells.width, cells.height} {
  std::vector<double> noises, errors;
  for (const CellLevel& cell : cells.pixels()) {
    levels.push_back(cell.share > 0.2f ? cell.mean : NAN);
    if (std::isnan(levels.back())) continue;
    ++known;
    noises.push_back(cell.noise), errors.push_back(cell.noise / std::sqrt(cell.count));
  }
  // The quieter cells, since a bright object adds noise of its own. Frames made without noise still have
  // their rounding.
  const double least = 1e-6 * std::abs(Median(levels)) + 1e-30;
  noise = std::fmax(Quantile(noises, 0.25), least), error = std::fmax(Quantile(errors, 0.25), least);
}

std::vector<double> SkySurvey::Resample(const SkySurvey& other, const Affine& to_other, Size size) const {
  std::vector<double> values(levels.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    const Point pixel =
        to_other({(Centre(k).x + 1) * size.width / 2 - 0.5, (Centre(k).y + 1) * size.height / 2 - 0.5});
    values[k] = LevelBetweenCells(other, {(pixel.x + 0.5) * other.grid.width / size.width - 0.5,
                                          (pixel.y + 0.5) * other.grid.height / size.height - 0.5});
  }
  return values;
}

std::vector<double> SkySurvey::Above(const SkySurface& surface) const {
  std::vector<double> excess(levels.size());
  for (std::size_t k = 0; k < levels.size(); ++k) excess[k] = levels[k] - surface(Centre(k));
  return excess;
}

SkySurface SkySurvey::Fit(int terms, std::span<const double> weights, std::span<const double> extra,
                          double* strength) const {
  const int all = terms + (extra.empty() ? 0 : 1);
  std::vector<double> basis;
  basis.reserve(levels.size() * all);
  for (std::size_t k = 0; k < levels.size(); ++k) {
    const auto row = SkySurface::Terms(Centre(k));
    basis.insert(basis.end(), row.begin(), row.begin() + terms);
    if (!extra.empty()) basis.push_back(extra[k]);
  }
  const std::vector<double> solution = FitWeighted(basis, all, levels, weights);
  SkySurface surface;
  std::copy_n(solution.begin(), terms, surface.coefficients.begin());
  if (strength) *strength = solution.back();
  return surface;
}

// Quantile regression (Koenker and Bassett 1978), by reweighted least squares.
SkySurface SkySurvey::Floor(int terms) const {
  constexpr double kShareBelow = 0.1;
  std::vector<double> weights(levels.size(), 1);
  SkySurface floor = Fit(terms, weights);
  for (int round = 0; round < 30; ++round) {
    const std::vector<double> excess = Above(floor);
    for (std::size_t k = 0; k < excess.size(); ++k)
      weights[k] = (excess[k] > 0 ? kShareBelow : 1 - kShareBelow) / std::max(std::abs(excess[k]), error);
    floor = Fit(terms, weights);
  }
  return floor;
}

}  // namespace nightjar
