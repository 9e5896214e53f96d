#include "pipeline/sources/shape.h"

#include <algorithm>
#include <numbers>
#include <vector>

#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// Those that are bright enough to show their shape, without the saturated ones if there are others.
std::vector<MeasuredStar> BestMeasured(std::span<const MeasuredStar> sources) {
  const bool any_unsaturated =
      std::any_of(sources.begin(), sources.end(), [](const MeasuredStar& star) { return !star.saturated; });
  std::vector<MeasuredStar> best;
  for (const MeasuredStar& star : sources) {
    if (star.saturated && any_unsaturated) continue;
    if (best.size() >= 40 || (best.size() >= 10 && star.flux < 0.03 * best.front().flux)) break;
    best.push_back(star);
  }
  return best;
}

// The size and the core's share are taken at these quantiles.
StarShape ShapeAt(std::span<const MeasuredStar> stars, double size_quantile, double share_quantile) {
  std::vector<double> variances, xs, ys, shares, gross_shares;
  for (const MeasuredStar& star : stars) {
    const double variance = VarianceOf(star);
    variances.push_back(variance), xs.push_back(ElongationOf(star).x), ys.push_back(ElongationOf(star).y);
    shares.push_back((star.core - 4 * std::numbers::pi * variance * star.surroundings) / NetFluxOf(star));
    gross_shares.push_back(star.core / star.flux);
  }
  // Beyond these bounds it is neighbours or noise, and not the wings.
  const double core_share = std::clamp(Quantile(shares, share_quantile), 0.8, 1.0);
  return {Quantile(variances, size_quantile),
          {Median(xs), Median(ys)},
          core_share,
          Quantile(gross_shares, 0.85) < 0.72};
}

// Of the logarithm of its variance, and of each component of its elongation.
double ShapeError(const MeasuredStar& star, double noise) {
  return 2 * noise * std::sqrt(4 * std::numbers::pi * VarianceOf(star)) / star.core;
}

// Stars all have one shape, and each galaxy has its own.
bool MostHaveShape(std::span<const MeasuredStar> sources, const StarShape& shape, double noise) {
  const auto alike = std::count_if(sources.begin(), sources.end(), [&](const MeasuredStar& star) {
    const double slack = 2 * ShapeError(star, noise);
    return std::abs(std::log(VarianceOf(star) / shape.variance)) < 0.2 + slack &&
           Distance(ElongationOf(star), shape.elongation) < 0.1 + slack;
  });
  return alike >= 3 && 2 * alike >= std::ssize(sources);
}

// Nothing in the sky is narrower than a star. These are the narrowest sources that agree in size, if they are
// clearly narrower than `typical`, in px^2. A hit or a blemish is narrower still, but is seldom round.
std::vector<MeasuredStar> NarrowestSources(std::span<const MeasuredStar> sources, double typical,
                                           double noise) {
  constexpr double kLeastVariance = 0.45, kLeastVarianceAlone = 0.75;  // px^2: FWHMs of 1.6 and 2 px
  std::vector<MeasuredStar> round;
  for (const MeasuredStar& star : sources) {
    const double error = ShapeError(star, noise);
    if (!star.saturated && !star.struck && error < 0.25 && VarianceOf(star) > kLeastVariance &&
        Distance(ElongationOf(star), {}) < 0.3 + error)
      round.push_back(star);
  }
  // Noise makes the narrowest of many this many errors too narrow.
  const double errors = std::max(2.0, std::sqrt(2 * std::log(1.0 + static_cast<double>(round.size()))) + 0.5);
  const auto at_most = [&](const MeasuredStar& star) {
    return VarianceOf(star) * std::exp(errors * ShapeError(star, noise));
  };
  std::stable_sort(round.begin(), round.end(),
                   [&](const MeasuredStar& a, const MeasuredStar& b) { return at_most(a) < at_most(b); });
  for (const MeasuredStar& narrowest : round) {
    if (1.3 * at_most(narrowest) > typical) break;
    std::vector<MeasuredStar> alike;
    std::copy_if(round.begin(), round.end(), std::back_inserter(alike), [&](const MeasuredStar& star) {
      return std::abs(std::log(VarianceOf(star) / VarianceOf(narrowest))) <
             0.2 + ShapeError(narrowest, noise);
    });
    // Among many sources, one or two are odd by chance.
    const auto least = 1 + std::ssize(sources) / 50 + (VarianceOf(narrowest) < kLeastVarianceAlone ? 1 : 0);
    const auto clearly_narrow = std::ranges::count_if(
        alike, [&](const MeasuredStar& star) { return 1.3 * at_most(star) <= typical; });
    if (clearly_narrow >= least) return alike;
  }
  return {};
}

}  // namespace

double VarianceOf(const MeasuredStar& star) {
  return std::sqrt(star.xx * star.yy - star.xy * star.xy);
}

std::pair<double, double> AxesOf(const MeasuredStar& star) {
  const double mean = 0.5 * (star.xx + star.yy), half = std::hypot(0.5 * (star.xx - star.yy), star.xy);
  return {mean - half, mean + half};
}

Point ElongationOf(const MeasuredStar& star) {
  return {(star.xx - star.yy) / (star.xx + star.yy), 2 * star.xy / (star.xx + star.yy)};
}

double ApertureAreaOf(const MeasuredStar& star) {
  return std::numbers::pi * std::pow(MeasureStars::ApertureRadius(star), 2);
}

// The first sky of a frame is a little off, and an aperture that grows with the seeing would take that for
// a change of transparency. In a crowd, the corners can hold more than the star.
double NetFluxOf(const MeasuredStar& star) {
  return std::max(star.flux - star.surroundings * ApertureAreaOf(star), 0.5 * star.core);
}

SourceShapes ShapesOf(std::span<const MeasuredStar> sources, double noise) {
  const std::vector<MeasuredStar> best = BestMeasured(sources);
  // Galaxies and blends are larger than stars, so the size comes from below the middle.
  const StarShape typical = ShapeAt(best, 0.35, 0.5);
  if (MostHaveShape(best, typical, noise)) return {typical};
  const std::vector<MeasuredStar> narrowest = NarrowestSources(sources, typical.variance, noise);
  // In a crowd, most apertures hold neighbours, which lower the core's share.
  return {typical, narrowest.empty() ? std::nullopt : std::optional(ShapeAt(narrowest, 0.5, 0.9))};
}

}  // namespace nightjar
