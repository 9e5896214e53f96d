#include "pipeline/sky/stiff_sky.h"

#include <algorithm>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

struct SkyTrial {
  SkySurface surface;
  double misfit = INFINITY;  // ADU/s
  double least_wing = NAN;   // ADU/s of the object in the cell furthest from it; NaN when it is not fitted
};

// Of the best 40% of the cells, since the object may have the others.
double MisfitOf(std::vector<double> residuals) {
  for (double& residual : residuals) residual = std::abs(residual);
  return Quantile(std::move(residuals), 0.4);
}

// Through the usual cells of a frame that has no wide object.
SkyTrial FitToMost(const SkySurvey& survey, int terms) {
  std::vector<double> weights(survey.levels.size(), 1);
  SkyTrial trial;
  for (int round = 0; round < 8; ++round) {
    trial.surface = survey.Fit(terms, weights);
    weights = survey.Above(trial.surface);
    trial.misfit = MisfitOf(weights);
    const double reach = 3 * std::max(trial.misfit, survey.error);
    for (double& weight : weights) weight = 1 / (1 + std::pow(weight / reach, 2));
  }
  return trial;
}

// Through the cells that lie within `tolerance` of the floor.
SkyTrial FitToFloor(const SkySurvey& survey, int terms, double tolerance) {
  SkySurface surface = survey.Floor(terms);
  for (int round = 0; round < 3; ++round) {
    std::vector<double> weights = survey.Above(surface);
    for (double& weight : weights) weight = std::abs(weight) < tolerance ? 1 : 0;
    if (std::count(weights.begin(), weights.end(), 1.0) < 4L * terms) break;
    surface = survey.Fit(terms, weights);
  }
  return {surface, MisfitOf(survey.Above(surface))};
}

// Each cell's distance from the object, along ellipses of the object's own shape. The bright part gives that,
// since the frame's edge cuts the faint part.
std::vector<double> EllipticalRadii(const SkySurvey& survey, const WideLight& light) {
  double total = 0, xx = 0, xy = 0, yy = 0;
  Point mean;
  for (const CellIndex cell : light.region) {
    const double weight = std::pow(std::min(light.excess(cell.x, cell.y), 2 * light.top), 1.5);
    const Point p = CellCentre(cell.x, cell.y, survey.grid);
    total += weight, mean.x += weight * p.x, mean.y += weight * p.y;
    xx += weight * p.x * p.x, xy += weight * p.x * p.y, yy += weight * p.y * p.y;
  }
  mean = {mean.x / total, mean.y / total};
  const double least = 1e-4;  // keeps a row of single cells from having no width
  xx = xx / total - mean.x * mean.x + least, yy = yy / total - mean.y * mean.y + least;
  xy = xy / total - mean.x * mean.y;
  std::vector<double> radii(survey.levels.size());
  for (std::size_t k = 0; k < radii.size(); ++k) {
    const double dx = survey.Centre(k).x - mean.x, dy = survey.Centre(k).y - mean.y;
    radii[k] = std::isnan(survey.levels[k]) ? NAN : std::sqrt(yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy);
  }
  return radii;
}

// `outward` is 0 at the innermost cell to be fitted and 1 at the outermost; the wing falls by `folds` factors
// of e between them.
SkyTrial FitWithWing(const SkySurvey& survey, int terms, const std::vector<double>& outward, double folds) {
  std::vector<double> wing(outward.size()), weights(outward.size()), residuals;
  for (std::size_t k = 0; k < wing.size(); ++k)
    wing[k] = std::exp(-folds * outward[k]), weights[k] = outward[k] >= 0 ? 1 : 0;
  SkySurface surface;
  double strength = 0, misfit = 0;
  for (int round = 0; round < 3; ++round) {
    surface = survey.Fit(terms, weights, wing, &strength);
    residuals = survey.Above(surface);
    for (std::size_t k = 0; k < wing.size(); ++k) residuals[k] -= strength * wing[k];
    misfit = MisfitOf(residuals);
    const double reach = 3 * std::max(misfit, survey.error);
    for (std::size_t k = 0; k < wing.size(); ++k)
      weights[k] = outward[k] >= 0 ? 1 / (1 + std::pow(residuals[k] / reach, 2)) : 0;
  }
  return strength > 0 ? SkyTrial{surface, misfit, strength * std::exp(-folds)} : SkyTrial{};
}

// A disc's light reaches every cell, so the faintest cells are above the sky, and more so on its side of the
// frame. How it falls off outwards tells by how much: exponentially, or as a Gaussian.
SkyTrial FitBeneathWing(const SkySurvey& survey, int terms, const std::vector<double>& radii) {
  const double inner = Quantile(radii, 0.35), outer = Quantile(radii, 1);
  SkyTrial best;
  if (!(outer > inner)) return best;
  // A quadratic can mimic a wing that falls slowly, or as a Gaussian.
  const bool curved = terms == kQuadraticTerms;
  for (int power = 1; power <= (curved ? 1 : 2); ++power) {
    std::vector<double> outward = radii;
    for (double& r : outward)
      r = (std::pow(r, power) - std::pow(inner, power)) / (std::pow(outer, power) - std::pow(inner, power));
    for (int step = curved ? 6 : 0; step < 16; ++step) {
      const SkyTrial trial = FitWithWing(survey, terms, outward, std::pow(1.18, step));
      // A Gaussian leaves more of the light to the sky, so it must be plainly the better.
      if (trial.misfit * power < best.misfit) best = trial, best.misfit *= power;
    }
  }
  return best;
}

}  // namespace

double ClearTolerance(const SkySurvey& survey, double top) {
  return std::max({3 * survey.error, 0.1 * survey.noise, 0.003 * top});
}

std::optional<SkySurface> FitBeneath(const SkySurvey& survey, const std::vector<double>& object,
                                     bool curved) {
  // Interpolating the object errs by a few percent of it, so the faint cells count most.
  std::vector<double> variances(object.size()), weights(object.size());
  int known = 0;
  for (std::size_t k = 0; k < object.size(); ++k) {
    variances[k] = std::pow(survey.error, 2) + std::pow(0.03 * object[k], 2);
    weights[k] = 1 / variances[k];
    known += std::isnan(object[k] + survey.levels[k]) ? 0 : 1;
  }
  if (2 * known < survey.known || known < 3 * kQuadraticTerms) return std::nullopt;
  SkySurface surface;
  for (int round = 0; round < 8; ++round) {
    double strength = 0;
    surface = survey.Fit(curved ? kQuadraticTerms : kPlaneTerms, weights, object, &strength);
    std::vector<double> sigmas = survey.Above(surface);
    for (std::size_t k = 0; k < object.size(); ++k)
      sigmas[k] = (sigmas[k] - strength * object[k]) / std::sqrt(variances[k]);
    const double reach = 2 * std::max(MisfitOf(sigmas), 1.0);
    for (std::size_t k = 0; k < object.size(); ++k)
      weights[k] = 1 / (variances[k] * (1 + std::pow(sigmas[k] / reach, 2)));
  }
  return surface;
}

StiffSky FitStiffSky(const SkySurvey& survey, const std::optional<WideLight>& light, bool has_flat,
                     bool plane_only) {
  StiffSky sky;
  if (survey.known < 3 * kPlaneTerms) {
    sky.surface.coefficients[0] = survey.known > 0 ? Median(survey.levels) : 0;
    sky.measured = survey.known > 0;
    return sky;
  }
  const double top = light ? light->top : 0;
  const double tolerance = ClearTolerance(survey, top);
  const std::vector<double> radii = light ? EllipticalRadii(survey, *light) : std::vector<double>();
  const auto fit = [&](int terms) {
    if (!light) return FitToMost(survey, terms);
    const SkyTrial floor = FitToFloor(survey, terms, tolerance);
    const SkyTrial wing = FitBeneathWing(survey, terms, radii);
    // Where a nebula has no such shape, the best wing is still a poor fit.
    return wing.misfit < 0.7 * floor.misfit && wing.misfit < 0.02 * top + survey.error ? wing : floor;
  };
  const auto finds_sky = [&](const SkyTrial& trial) {
    const std::vector<double> excess = survey.Above(trial.surface);
    const auto clear = std::count_if(excess.begin(), excess.end(),
                                     [&](double above) { return std::abs(above) <= tolerance; });
    return !light || 5 * clear >= survey.known || trial.least_wing < 0.04 * top;
  };
  SkyTrial best = fit(kPlaneTerms);
  if (!plane_only && survey.known >= 5 * kQuadraticTerms) {
    const SkyTrial curved = fit(kQuadraticTerms);
    const double gain = best.misfit / std::max(curved.misfit, 0.5 * survey.error);
    // Where there is no sky, a quadratic would mostly follow the nebula.
    sky.curved = has_flat ? gain > 3 : gain > 2 || finds_sky(curved);
    if (sky.curved) best = curved;
  }
  sky.surface = best.surface, sky.measured = finds_sky(best);
  return sky;
}

}  // namespace nightjar
