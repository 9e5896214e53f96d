#include "pipeline/difference/score.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/difference/matched_filter.h"
#include "pipeline/sky/mesh.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::difference {
namespace {

// A template's depth may vary without its saying so. A place counts as noisier than the rest when most of the
// cells around it are, by more than chance.
Plane<float> NoiseFactors(Backend& backend, const Image<CellLevel>& cells, double typical, Size size) {
  const Image<float> mesh(cells.width, cells.height);
  std::vector<double> near;
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      near.clear();
      for (int k = 0; k < 9; ++k)
        near.push_back(cells(Mirror(x + k % 3 - 1, cells.width), Mirror(y + k / 3 - 1, cells.height)).spread);
      const auto raised = std::ranges::count_if(near, [&](double spread) { return spread > 1.1 * typical; });
      mesh(x, y) = static_cast<float>(-(raised >= 5 ? Median(near) : typical));
    }
  }
  auto factors = backend.Zeros<float>(size);
  SubtractMeshFrom(backend, mesh, factors);
  return factors;
}

// What is left of the bright stars, which are mostly steady, shows how well the match holds.
class StarResiduals {
 public:
  StarResiduals(Backend& backend, const Subtraction& subtraction, const Plane<float>& variance,
                std::span<const PointSource> stars)
      : slope_at_(std::max(static_cast<int>(std::lround(1.4 * subtraction.match.sigma)), 1)),
        ring_at_(std::max(static_cast<int>(std::lround(1.8 * subtraction.match.sigma)), 1)),
        places_(
            PlacesOf(stars.first(std::min(stars.size(), std::clamp<std::size_t>(stars.size() / 4, 15, 40))))),
        cutter_(backend, places_, std::max(ring_at_ + 1, 3)),
        filtered_(cutter_.Cut(subtraction.filtered)),
        host_(cutter_.Cut(subtraction.filtered_template)),
        variance_(cutter_.Cut(variance)) {}

  // On this ring, an error of a star's width leaves next to nothing.
  double FluxScatter(double noise_factor) {
    constexpr double kShare = 0.33;  // of one place's variance, in the mean of four
    const auto mean = [d = ring_at_](Patch<float> patch) {
      return (patch(d, 0) + patch(-d, 0) + patch(0, d) + patch(0, -d)) / 4;
    };
    std::vector<double> needs;
    for (std::size_t k = 0; k < places_.size(); ++k)
      needs.push_back(Need(mean(filtered_[k]), kShare * noise_factor * noise_factor * mean(variance_[k]),
                           mean(host_[k])));
    return Enough(needs);
  }

  // Errors of flux and of width together.
  double PeakScatter(double noise_factor) {
    std::vector<double> needs;
    for (std::size_t k = 0; k < places_.size(); ++k) {
      const Corner pixel = NearestPixel(places_[k]);
      const Point centre{places_[k].x - pixel.x, places_[k].y - pixel.y};
      needs.push_back(Need(Interpolate(filtered_[k], centre),
                           noise_factor * noise_factor * variance_[k](0, 0), host_[k](0, 0)));
    }
    return Enough(needs);
  }

  // A shift leaves opposite residuals on a star's two steepest sides.
  double PositionScatter(double noise_factor) {
    constexpr double kShare = 0.43;  // of a side's variance, in half the difference of the two
    std::vector<double> needs;
    for (std::size_t k = 0; k < places_.size(); ++k) {
      for (const Corner way : {Corner{1, 0}, Corner{0, 1}}) {
        const auto at = [&](Patch<float> patch, int steps) { return patch(steps * way.x, steps * way.y); };
        const int d = slope_at_;
        const double slope =
            (at(host_[k], d - 1) - at(host_[k], d + 1) + at(host_[k], 1 - d) - at(host_[k], -d - 1)) / 4;
        needs.push_back(Need((at(filtered_[k], d) - at(filtered_[k], -d)) / 2,
                             kShare * noise_factor * noise_factor * at(variance_[k], d), slope));
      }
    }
    return Enough(needs);
  }

 private:
  // Four fifths of a normal distribution lie within this many sigmas.
  static constexpr double kQuantile = 0.8, kSigmas = 1.28;

  // The square of the scatter, per unit of `lever`, that would bring a residual within kSigmas.
  static double Need(double residual, double variance, double lever) {
    return (std::pow(residual / kSigmas, 2) - variance) / (lever * lever);
  }
  static double Enough(const std::vector<double>& needs) {
    return std::sqrt(std::fmax(Quantile(needs, kQuantile), 0));
  }

  const int slope_at_, ring_at_;  // px from a star's centre
  const std::vector<Point> places_;
  const Cutter cutter_;
  Patches<float> filtered_, host_, variance_;
};

}  // namespace

void Score(Backend& backend, In<float> shares, std::span<const PointSource> points,
           Subtraction& subtraction) {
  // The stars that show the scatter are those that were fitted, so they may show too little.
  constexpr double kLeastFluxScatter = 0.0007, kLeastShapeScatter = 0.0015, kLeastPositionScatter = 0.003;
  // Far less noise than both images have means that they share frames, or are one image.
  constexpr double kLeastNoiseFactor = 0.25;
  const MatchedFilter& filter = *subtraction.filter;
  Match& match = subtraction.match;
  const Size size = subtraction.difference.size;
  subtraction.filtered = Correlated(backend, subtraction.difference, filter.taps);
  subtraction.filtered_template = Correlated(backend, subtraction.matched, filter.taps);
  const Plane<float> variance = Correlated(backend, shares, filter.variance_taps),
                     plain = backend.New<float>(size), noise = backend.New<float>(size);
  backend.Run(Standardise{subtraction.filtered, variance, subtraction.difference, plain});
  // The variance over its root, and undefined where the difference is.
  backend.Run(Standardise{variance, variance, subtraction.difference, noise});
  const Size grid = GridOf(size, static_cast<int>(32 * match.fwhm()));
  Pending<CellLevel> cells = StartMeasuringCells(backend, plain, grid, filter.step),
                     noises = StartMeasuringCells(backend, noise, grid, 8);
  StarResiduals stars(backend, subtraction, variance, points);

  // Changes and artefacts only ever add to a cell's spread.
  std::vector<double> spreads(grid.area());
  std::ranges::transform(cells.Get().pixels(), spreads.begin(), &CellLevel::spread);
  const double measured = Quantile(spreads, 0.35), factor = std::fmax(measured, kLeastNoiseFactor);
  if (measured < kLeastNoiseFactor)
    subtraction.warnings.emplace_back(
        "the difference has next to no noise: is the template made of tonight's own frames?");
  const double at_peak = stars.PeakScatter(factor), of_flux = std::min(stars.FluxScatter(factor), at_peak);
  match.flux_scatter = std::max(of_flux, kLeastFluxScatter);
  match.shape_scatter = std::max(std::sqrt(at_peak * at_peak - of_flux * of_flux), kLeastShapeScatter);
  match.position_scatter = std::max(stars.PositionScatter(factor), kLeastPositionScatter * match.sigma);
  std::vector<double> levels;
  const float fullest = std::ranges::max(cells.Get().pixels(), {}, &CellLevel::share).share;
  for (std::size_t k = 0; k < grid.area(); ++k) {
    if (cells.Get().pixels()[k].share > 0.5f * fullest) levels.push_back(noises.Get().pixels()[k].mean);
  }
  match.depth = 5 * factor * Median(levels) / filter.response.values[4];
  if (match.flux_scatter > 0.05) {
    subtraction.warnings.push_back(
        fmt::format("the stars differ from the template's by {:.0f}%, as they do in another filter: smaller "
                    "changes are not found",
                    100 * match.flux_scatter));
  }

  subtraction.score = backend.New<float>(size), subtraction.filtered_error = backend.New<float>(size);
  const Plane<float> factors = NoiseFactors(backend, cells.Get(), factor, size);
  backend.Run(
      TakeScore{subtraction.filtered, variance, subtraction.difference, subtraction.filtered_template,
                factors, static_cast<float>(factor), static_cast<float>(match.flux_scatter),
                static_cast<float>(match.position_scatter),
                static_cast<float>(2 * match.shape_scatter / (filter.xx.values[4] + filter.yy.values[4])),
                filter.step, subtraction.filtered_error, subtraction.score});
}

}  // namespace nightjar::difference
