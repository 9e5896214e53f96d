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
  constexpr double kLeastSnr = 10, kFlatError = 0.003;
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
  // The edges of stacks come from few frames, whose own scales are no better than this.
  mean.variance += 0.002 * 0.002;
  // One or two stars may both be wrong.
  if (ratios.size() < 3) mean.variance += 0.02 * 0.02;
  return mean;
}

// For comparing the layers, so with all that makes one's differ from another's in the errors.
std::vector<ZeroPoint> RelativeZeroPoints(std::span<const Layer> layers) {
  constexpr double kOwnCalibration = 0.005, kTyped = 0.05, kOneColour = 0.03;  // magnitudes
  std::vector<ZeroPoint> zero_points;
  std::vector<const Standards*> standards;
  for (const Layer& layer : layers) {
    ZeroPoint& own = zero_points.emplace_back(ZeroPointIn(layer.piece().file.header()));
    own.error = std::hypot(own.error >= 0 ? own.error : kTyped, kOwnCalibration);
    standards.push_back(&layer.piece().file.standards());
  }
  LevelZeroPoints(standards, zero_points);
  // A colour stack's zero point is that of its grey image.
  if (layers[0].piece().file.colours() > 1) {
    for (ZeroPoint& own : zero_points) own.error = std::hypot(own.error, kOneColour);
  }
  return zero_points;
}

Network::Sum LogScaleOf(std::size_t layer) {
  return {layer, {1, 0, 0}};
}

// Zero points that the overlaps contradict, such as those of another catalogue, lose their weight.
std::vector<double> SolveFactors(const Network& overlaps, std::span<const ZeroPoint> zero_points,
                                 double magnitude) {
  constexpr int kRounds = 6;
  constexpr double kFirstWeight = 1,
                   kLeastWeight = 1e-6;  // without any zero point, the first gives the units
  std::vector<Network::Terms> solution;
  for (int round = 0; round < kRounds; ++round) {
    Network network = overlaps;
    for (std::size_t k = 0; k < zero_points.size(); ++k) {
      const double wanted = kLogPerMagnitude * (magnitude - zero_points[k].magnitude);
      const double variance = std::pow(kLogPerMagnitude * zero_points[k].error, 2);
      const double miss = round == 0 ? 0 : solution[k][0] - wanted;
      if (std::isnan(wanted)) {
        network.Pin(LogScaleOf(k), 0, k == 0 && std::isnan(magnitude) ? kFirstWeight : kLeastWeight);
      } else {
        network.Pin(LogScaleOf(k), wanted,
                    1 / (variance + std::pow(miss * miss, 2) / (81 * variance)) + kLeastWeight);
      }
    }
    solution = network.Solve();
  }
  std::vector<double> factors;
  for (const Network::Terms& solved : solution) factors.push_back(std::exp(solved[0]));
  return factors;
}

}  // namespace

Scales MatchScales(std::span<const Layer> layers, const Samples& samples) {
  Network overlaps(layers.size());
  const RatiosByPair ratios = RatiosOf(samples);
  for (const auto& [pair, own] : ratios) {
    const LogRatio mean = MeanRatio(own);
    overlaps.Tie(LogScaleOf(pair.first), LogScaleOf(pair.second), mean.value, 1 / mean.variance);
  }
  std::vector<ZeroPoint> stated;
  std::vector<double> magnitudes;
  for (const Layer& layer : layers)
    magnitudes.push_back(stated.emplace_back(ZeroPointIn(layer.piece().file.header())).magnitude);
  const double magnitude = Median(magnitudes);
  Scales scales{SolveFactors(overlaps, RelativeZeroPoints(layers), magnitude)};
  MeanZeroPoint mean;
  for (std::size_t k = 0; k < layers.size(); ++k) mean.Add(stated[k], scales.factors[k], 1);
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
