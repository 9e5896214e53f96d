#include "pipeline/mosaic/scales.h"

#include <algorithm>
#include <map>
#include <numbers>

#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/keywords.h"
#include "pipeline/mosaic/network.h"
#include "pipeline/results/zero_point.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::mosaic {
namespace {

constexpr double kLogPerMagnitude = 0.4 * std::numbers::ln10;

struct LogRatio {
  double value, variance;
};

using RatiosByPair = std::map<std::pair<std::size_t, std::size_t>, std::vector<LogRatio>>;

// Each layer's flux against that of the layer which measured the star best.
RatiosByPair RatiosOf(const Samples& samples) {
  constexpr double kLeastSnr = 10, kFlatError = 0.001;
  const auto relative = [](const Sample& flux) {
    return flux.value > 0 ? flux.variance / (flux.value * flux.value) : INFINITY;
  };
  RatiosByPair ratios;
  for (const std::vector<Sample>& star : samples.stars) {
    const Sample& best = *std::ranges::min_element(star, {}, relative);
    for (const Sample& other : star) {
      const double variance = relative(best) + relative(other) + kFlatError * kFlatError;
      if (&other == &best || !(variance * kLeastSnr * kLeastSnr < 1)) continue;
      const double value = std::log(other.value / best.value);
      ratios[std::minmax(best.layer, other.layer)].push_back(
          {best.layer < other.layer ? value : -value, variance});
    }
  }
  return ratios;
}

// Variable stars and hits count for little.
LogRatio MeanRatio(const std::vector<LogRatio>& ratios) {
  constexpr double kHalfWeight = 9;  // sigmas squared
  std::vector<double> values;
  for (const LogRatio& ratio : ratios) values.push_back(ratio.value);
  LogRatio mean{Median(values), 0};
  for (int round = 0; round < 5; ++round) {
    std::vector<double> surprises;
    for (const LogRatio& ratio : ratios)
      surprises.push_back((ratio.value - mean.value) / std::sqrt(ratio.variance));
    const double excess = std::max(std::pow(RobustSigma(surprises, 0), 2), 1.0);
    double sum = 0, total = 0;
    for (std::size_t k = 0; k < ratios.size(); ++k) {
      const double surprise = surprises[k] * surprises[k] / (excess * kHalfWeight);
      const double weight = 1 / (excess * ratios[k].variance * (1 + surprise * surprise));
      sum += weight * ratios[k].value, total += weight;
    }
    mean = {sum / total, 1 / total};
  }
  // One or two stars may both be wrong.
  if (ratios.size() < 3) mean.variance += 0.02 * 0.02;
  return mean;
}

// Each stack's zero point holds at its own stars' colour, and has its own aperture correction.
double VarianceOf(const ZeroPoint& zero_point) {
  constexpr double kSystematic = 0.005, kTyped = 0.05;  // magnitudes
  return std::pow(
      kLogPerMagnitude * std::hypot(zero_point.error >= 0 ? zero_point.error : kTyped, kSystematic), 2);
}

Network::Sum LogScaleOf(std::size_t layer) {
  return {layer, {1, 0, 0}};
}

}  // namespace

Scales MatchScales(std::span<const Layer> layers, const Samples& samples) {
  constexpr double kFirstWeight = 1,
                   kOthersWeight = 1e-6;  // without any zero point, the first gives the units
  std::vector<ZeroPoint> zero_points;
  std::vector<double> magnitudes;
  for (const Layer& layer : layers)
    magnitudes.push_back(zero_points.emplace_back(ZeroPointIn(layer.piece().file.header())).magnitude);
  const double magnitude = Median(magnitudes);

  Network network(layers.size());
  const RatiosByPair ratios = RatiosOf(samples);
  for (const auto& [pair, own] : ratios) {
    const LogRatio mean = MeanRatio(own);
    network.Tie(LogScaleOf(pair.first), LogScaleOf(pair.second), mean.value, 1 / mean.variance);
  }
  for (std::size_t k = 0; k < layers.size(); ++k) {
    if (std::isnan(magnitudes[k])) {
      network.Pin(LogScaleOf(k), 0, k == 0 && std::isnan(magnitude) ? kFirstWeight : kOthersWeight);
    } else {
      network.Pin(LogScaleOf(k), kLogPerMagnitude * (magnitude - magnitudes[k]),
                  1 / VarianceOf(zero_points[k]));
    }
  }

  Scales scales;
  MeanZeroPoint mean;
  for (const Network::Terms& solved : network.Solve()) {
    const ZeroPoint& own = zero_points[scales.factors.size()];
    mean.Add(own, scales.factors.emplace_back(std::exp(solved[0])), 1 / VarianceOf(own));
  }
  scales.zero_point = mean.Mean();
  scales.zero_point.magnitude = magnitude;
  const auto groups = LinkedGroups(layers.size(), [&](std::size_t a, std::size_t b) {
    return ratios.contains(std::minmax(a, b)) || !std::isnan(magnitudes[a] + magnitudes[b]);
  });
  const auto is_standard = [&](std::size_t k) {
    return std::isnan(magnitude) ? k == 0 : !std::isnan(magnitudes[k]);
  };
  for (const std::vector<std::size_t>& group : groups) {
    if (std::ranges::none_of(group, is_standard))
      scales.unmatched.insert(scales.unmatched.end(), group.begin(), group.end());
  }
  return scales;
}

}  // namespace nightjar::mosaic
