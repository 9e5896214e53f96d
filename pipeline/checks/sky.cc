#include "pipeline/checks/sky.h"

#include <algorithm>
#include <array>

#include "pipeline/statistics/fitting.h"

namespace nightjar::checks {
namespace {

constexpr std::size_t kLeastCells = 16;

double TypicalVariance(const SkyCells& cells) {
  std::vector<double> variances;
  for (const CellLevel& cell : cells.variance.pixels()) variances.push_back(cell.mean);
  return Median(std::move(variances));
}

// The level of each cell that is nearly as deep as most; NaN for the others.
Image<double> DeepLevels(const SkyCells& cells, double typical_variance) {
  Image<double> levels(cells.science.width, cells.science.height);
  for (std::size_t k = 0; k < levels.size(); ++k) {
    const CellLevel& cell = cells.science.pixels()[k];
    const bool deep = cells.variance.pixels()[k].mean < 3 * typical_variance && cell.share > 0.6;
    levels.pixels()[k] = deep ? cell.mean : NAN;
  }
  return levels;
}

// For each line of cells that runs in from one edge: its outermost level, less that further in.
std::vector<double> StepsAtEdge(const Image<double>& levels, bool along_x, bool far_edge) {
  constexpr int kInnerCells = 5, kGap = 2;
  const int lines = along_x ? levels.height : levels.width, length = along_x ? levels.width : levels.height;
  std::vector<double> steps;
  for (int line = 0; line < lines; ++line) {
    const auto at = [&](int depth) {
      const int place = far_edge ? length - 1 - depth : depth;
      return along_x ? levels(place, line) : levels(line, place);
    };
    int first = 0;
    while (first < length / 4 && std::isnan(at(first))) ++first;
    std::vector<double> inner;
    for (int depth = first + 1 + kGap; depth < std::min(first + 1 + kGap + kInnerCells, length); ++depth)
      inner.push_back(at(depth));
    if (const double step = at(first) - Median(inner); !std::isnan(step)) steps.push_back(step);
  }
  return steps;
}

}  // namespace

void CheckNoise(const SkyCells& cells, const Recipe& recipe, Findings& findings) {
  constexpr double kTolerance = 1.25;
  // The noise comes from pixels two apart, which must not share a drop.
  const bool wide_kernel =
      recipe.kernel == DrizzleKernel::kGaussian || recipe.kernel == DrizzleKernel::kLanczos3;
  if (recipe.pixfrac / recipe.output_scale > (wide_kernel ? 1 : 1.3)) return;
  std::vector<double> ratios;
  for (std::size_t k = 0; k < cells.science.size(); ++k) {
    const double ratio = cells.science.pixels()[k].noise / std::sqrt(cells.variance.pixels()[k].mean);
    if (std::isfinite(ratio)) ratios.push_back(ratio);
  }
  if (ratios.size() < kLeastCells) return;
  const double ratio = Median(ratios);
  findings.Measured("CHKNOISE", ratio, "sky's noise over the root of VAR");
  // Stars only add to it, so the emptier cells must be too noisy as well.
  if (ratio < 1 / kTolerance || Quantile(ratios, 0.1) > kTolerance) {
    findings.Doubt("the sky's noise is {:.2f} times what VAR says: {}", ratio,
                   ratio > 1 ? "a pattern repeats from frame to frame, so dither or give better darks and "
                               "flats, or some frames are copies"
                             : "check the gain and read noise");
  }
}

void CheckShadows(const SkyCells& cells, double sky, Findings& findings) {
  constexpr double kLeastShareOfSky = 0.005, kLeastSigmas = 6;
  constexpr std::size_t kLeastDarkCells = 3;
  const double variance = TypicalVariance(cells);
  const Image<double> levels = DeepLevels(cells, variance);
  std::vector<double> values(levels.pixels().begin(), levels.pixels().end());
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.size() < kLeastCells) return;
  // Objects can only brighten a cell, so a dark one is the instrument's or the sky model's.
  const double level = Median(values);
  const double depth = std::max(
      {kLeastSigmas * RobustSigma(values, level), 0.7 * std::sqrt(variance), kLeastShareOfSky * sky});
  std::erase_if(values, [&](double value) { return value > std::min(level, 0.0) - depth; });
  if (values.size() < kLeastDarkCells) return;
  const double darkest = *std::min_element(values.begin(), values.end());
  const auto place = static_cast<int>(std::find(levels.pixels().begin(), levels.pixels().end(), darkest) -
                                      levels.pixels().begin());
  const int row = place / levels.width;
  findings.Doubt(
      "the sky has dark patches, down to {:.1f} times the noise near pixel ({:.0f}, {:.0f}): dust or "
      "vignetting that the flat does not remove, or light that the sky model took from an object",
      -darkest / std::sqrt(variance), (place % levels.width + 0.5) * cells.pixels.width / levels.width,
      (row + 0.5) * cells.pixels.height / levels.height);
}

void CheckEdges(const SkyCells& cells, Findings& findings) {
  constexpr double kLeastStep = 0.7;  // of one pixel's noise
  constexpr std::array kEdges = {"left", "right", "bottom", "top"};
  const double variance = TypicalVariance(cells);
  const Image<double> levels = DeepLevels(cells, variance);
  for (std::size_t edge = 0; edge < kEdges.size(); ++edge) {
    const std::vector<double> steps = StepsAtEdge(levels, edge < 2, edge % 2 == 1);
    if (steps.size() < kLeastCells / 2) continue;
    // An object does not follow a whole edge evenly.
    const double step = Median(steps);
    if (std::abs(step) < std::max(kLeastStep * std::sqrt(variance), 3 * RobustSigma(steps, step))) continue;
    findings.Doubt(
        "the {} edge has a {} band of {:.1f} times the noise: do not measure there, and check the darks and "
        "flats",
        kEdges[edge], step > 0 ? "bright" : "dark", std::abs(step) / std::sqrt(variance));
  }
}

void CheckVignetting(const Image<CellLevel>& frame, Findings& findings) {
  constexpr double kMostFalloff = 0.04;
  constexpr int kTerms = 4;
  std::vector<double> basis, levels, noises;
  for (int y = 0; y < frame.height; ++y) {
    for (int x = 0; x < frame.width; ++x) {
      const double u = (2.0 * x + 1) / frame.width - 1, v = (2.0 * y + 1) / frame.height - 1;
      basis.insert(basis.end(), {1, u, v, (u * u + v * v) / 2});
      levels.push_back(frame(x, y).mean), noises.push_back(frame(x, y).noise);
    }
  }
  const double sky = Median(levels);
  // In a sky that is fainter than the noise, the bias decides the shape.
  if (levels.size() < 2 * kLeastCells || !(sky > 3 * Median(noises))) return;
  const RobustFit fit = FitRobustly(basis, kTerms, levels);
  // Opposite corners cancel a gradient, and so do the two cells about the middle.
  const std::size_t middle = frame.height / 2 * frame.width + frame.width / 2, last = levels.size() - 1;
  const double falloff = (fit.model[middle] + fit.model[last - middle] - fit.model[0] - fit.model[last]) / 2;
  // A galaxy has a peak, and a nebula has knots, where vignetting is a smooth dome.
  double misfit = 0;
  for (std::size_t k = 0; k < levels.size(); ++k)
    misfit += std::isnan(levels[k]) ? 0 : std::pow(levels[k] - fit.model[k], 2);
  if (std::abs(falloff) < kMostFalloff * sky ||
      std::sqrt(misfit / static_cast<double>(levels.size())) > 0.1 * std::abs(falloff))
    return;
  findings.Doubt(
      "the frames' sky is {:.0f}% {} in the corners than in the middle: the flat is missing or wrong, and "
      "stars there are off by as much",
      100 * std::abs(falloff) / sky, falloff > 0 ? "darker" : "brighter");
}

}  // namespace nightjar::checks
