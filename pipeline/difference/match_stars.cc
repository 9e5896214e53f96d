#include "pipeline/difference/match_stars.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/difference/planes.h"
#include "pipeline/sources/shape.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

constexpr std::size_t kLeastStars = 3, kEnoughPoints = 40, kMostPairs = 240;

// A large object can be the peak of two cells, and DrawPoints needs its points apart.
std::vector<StarPair> Apart(const std::vector<StarPair>& pairs) {
  std::vector<StarPair> apart;
  for (const StarPair& pair : pairs) {
    const auto near = [&](const StarPair& other) {
      return std::max(std::abs(other.science.x - pair.science.x),
                      std::abs(other.science.y - pair.science.y)) <= DrawPoints::kSide + 1;
    };
    if (std::ranges::none_of(apart, near)) apart.push_back(pair);
    if (apart.size() == kMostPairs) break;
  }
  return apart;
}

double FluxRatioOf(const StarPair& pair) {
  return pair.science.core / pair.reference.core;
}

// The ratios of the brighter half tell which have changed by much.
void DropVariables(std::vector<StarPair>& pairs) {
  std::vector<double> ratios;
  for (std::size_t k = 0; k < std::min(pairs.size(), pairs.size() / 2 + 5); ++k)
    ratios.push_back(std::log(FluxRatioOf(pairs[k])));
  const double typical = Median(ratios), limit = std::max(4 * RobustSigma(ratios, typical), 0.06);
  std::erase_if(pairs, [&](const StarPair& pair) {
    return !(std::abs(std::log(FluxRatioOf(pair)) - typical) < limit);
  });
}

// The sources whose size is nearest to that of a star: all within the reach of a changing focus, and at least
// one.
std::vector<StarPair> PointsAmong(std::vector<StarPair> pairs, double noise) {
  std::vector<MeasuredStar> sources;
  for (const StarPair& pair : pairs) sources.push_back(pair.science);
  const SourceShapes shapes = ShapesOf(sources, noise);
  const double variance = shapes.points.value_or(shapes.typical).variance;
  const auto oddness = [&](const StarPair& pair) {
    return std::abs(std::log(VarianceOf(pair.science) / variance) - 0.05);
  };
  const double limit = std::max(0.35, oddness(std::ranges::min(pairs, {}, oddness)));
  std::erase_if(pairs, [&](const StarPair& pair) { return oddness(pair) > limit; });
  return pairs;
}

FieldBox BoxAround(const std::vector<Point>& stars, Size size) {
  const auto span = [&](double Point::*axis, int pixels) {
    const auto [low, high] = std::ranges::minmax(stars, {}, axis);
    const double margin = 0.15 * (high.*axis - low.*axis) + 1;
    const double first = std::max(low.*axis - margin, 0.0),
                 last = std::min<double>(high.*axis + margin, pixels);
    return std::pair(static_cast<float>((first + last) / 2), static_cast<float>(2 / (last - first)));
  };
  const auto [x, per_x] = span(&Point::x, size.width);
  const auto [y, per_y] = span(&Point::y, size.height);
  return {x, y, per_x, per_y};
}

}  // namespace

absl::StatusOr<MatchingStars> ChooseStars(const std::vector<StarPair>& all, double noise, Size size) {
  std::vector<StarPair> pairs = Apart(all);
  DropVariables(pairs);
  if (pairs.size() < kLeastStars)
    return BadInput("matching it needs {} steady, unsaturated stars in both images, and there are {}",
                    kLeastStars, pairs.size());
  MatchingStars chosen;
  const std::vector<StarPair> points = PointsAmong(pairs, noise);
  // A galaxy may have a transient that is too faint to show as a misfit, and the kernel would take some of
  // it.
  for (const StarPair& pair : points.size() < kEnoughPoints ? pairs : points)
    chosen.steady.push_back({pair.science.x, pair.science.y, pair.science.core});
  std::vector<double> ours, theirs, ratios;
  for (const StarPair& pair : points) {
    chosen.points.push_back({pair.science.x, pair.science.y, pair.science.core});
    ours.push_back(VarianceOf(pair.science)), theirs.push_back(VarianceOf(pair.reference));
    ratios.push_back(FluxRatioOf(pair));
  }
  chosen.science_sigma = std::sqrt(Median(ours)), chosen.template_sigma = std::sqrt(Median(theirs));
  chosen.flux_scale = Median(ratios);
  chosen.box = BoxAround(PlacesOf(chosen.steady), size);
  return chosen;
}

}  // namespace nightjar::difference
