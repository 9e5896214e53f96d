#include "pipeline/curves/scatter.h"

#include <algorithm>

#include "pipeline/statistics/fitting.h"

namespace nightjar::curves {
namespace {

// Residuals or differences, each with the variance that its photons give it.
struct Deviations {
  std::vector<double> values, variances;

  void Add(double value, double variance) { values.push_back(value), variances.push_back(variance); }
};

// Points under cloud count for less.
double WeightFor(double variance, double usual) {
  return 1 / ((variance + usual) * (variance + usual));
}

// Third differences take out all that is smooth over four points. The few across a step are passed over.
double WhiteExcess(const Deviations& points, double usual) {
  constexpr std::size_t kLeastPoints = 12;
  constexpr double kClip = 14;  // 3.7 sigma
  if (points.values.size() < kLeastPoints) return NAN;
  Deviations squares;
  std::vector<double> ratios;
  for (std::size_t k = 3; k < points.values.size(); ++k) {
    const double *value = &points.values[k - 3], *variance = &points.variances[k - 3];
    const double difference = value[0] - 3 * value[1] + 3 * value[2] - value[3];
    squares.Add(difference * difference / 20,
                (variance[0] + 9 * variance[1] + 9 * variance[2] + variance[3]) / 20);
    ratios.push_back(squares.values.back() / squares.variances.back());
  }
  const double limit = kClip * Median(ratios) / kMedianOfChiSquare;
  double excess = 0, weights = 0;
  for (std::size_t k = 0; k < ratios.size(); ++k) {
    const double weight = ratios[k] <= limit ? WeightFor(squares.variances[k], usual) : 0;
    excess += weight * (squares.values[k] - squares.variances[k]), weights += weight;
  }
  return excess / weights;
}

// An eclipse or a flare lasts for more than one point, and counts. A cosmic ray does not.
Deviations WithoutLoneOutliers(const Deviations& points) {
  constexpr std::size_t kLeastPoints = 8;
  if (points.values.size() < kLeastPoints) return points;
  std::vector<double> sigmas;
  for (std::size_t k = 0; k < points.values.size(); ++k)
    sigmas.push_back(std::abs(points.values[k]) / std::sqrt(points.variances[k]));
  const double unit = std::max(RobustSigma(sigmas, 0), 1.0);
  Deviations kept;
  for (std::size_t k = 0; k < sigmas.size(); ++k) {
    const double beside = std::max(k > 0 ? sigmas[k - 1] : 0, k + 1 < sigmas.size() ? sigmas[k + 1] : 0);
    if (sigmas[k] < 5 * unit || beside > 3 * unit) kept.Add(points.values[k], points.variances[k]);
  }
  return kept;
}

// From medians, and rather too high than too low, since the fit passes over the stars far above it.
NoiseModel GuessNoise(std::vector<Scatter> stars, double Scatter::*variance) {
  constexpr std::size_t kLeastForFactor = 8;
  std::ranges::sort(stars, {}, &Scatter::predicted);
  std::vector<double> excesses, ratios;
  for (std::size_t k = 0; k < stars.size(); ++k) {
    if (k < std::max<std::size_t>(7, stars.size() / 8))
      excesses.push_back(stars[k].*variance - stars[k].predicted);
    if (k >= stars.size() / 2) ratios.push_back(stars[k].*variance / stars[k].predicted);
  }
  return {stars.size() < kLeastForFactor ? 1 : std::max(Median(ratios), 1.0),
          std::max(Median(excesses), 0.0)};
}

// Limits a measured variance to 1.5 sigma about the expected, so that a few noisy stars do not raise the
// errors of all. Its cube root is nearly normal (Wilson and Hilferty 1931).
double Winsorised(double measured, double expected, double error) {
  constexpr double kSigmas = 1.5;
  const double spread = std::min(error / expected, 1.0) / 3, middle = 1 - spread * spread;
  return std::clamp(measured, expected * std::pow(middle - kSigmas * spread, 3),
                    expected * std::pow(middle + kSigmas * spread, 3));
}

// One step of least squares, in which the factor stays near 1 unless the stars show otherwise.
NoiseModel ImproveNoise(const std::vector<Scatter>& stars, double Scatter::*variance,
                        const NoiseModel& model) {
  constexpr double kFactorWeight = 1 / (0.15 * 0.15), kLeastFactor = 0.02;
  double pp = kFactorWeight, p1 = 0, ones = 0, pv = kFactorWeight, v1 = 0;
  for (const Scatter& star : stars) {
    if (model.IsExceeded(star, star.*variance)) continue;
    // Each star has a floor of its own, about as far from the common one as that is from 0.
    const double expected = model(star.predicted),
                 error = std::hypot(expected * star.uncertainty(), model.floor);
    const double weight = 1 / (error * error), measured = Winsorised(star.*variance, expected, error);
    pp += weight * star.predicted * star.predicted, p1 += weight * star.predicted, ones += weight;
    pv += weight * star.predicted * measured, v1 += weight * measured;
  }
  const double floor = (pp * v1 - p1 * pv) / (pp * ones - p1 * p1), kept_floor = floor > 0 ? floor : 0;
  return {std::max((pv - kept_floor * p1) / pp, kLeastFactor), kept_floor};
}

}  // namespace

bool Scatter::IsNoisierThan(double variance) const {
  // Third differences overlap, which makes their mean square 1.5 times as uncertain.
  return white > variance * (1 + 2 * 1.5 * uncertainty());
}

Scatter ScatterOf(const Series& series) {
  const double level = Median(series.flux);
  Deviations points;
  for (std::size_t k = 0; k < series.flux.size(); ++k) {
    if (!std::isnan(series.flux[k]))
      points.Add(series.flux[k] / level - 1, series.variance[k] / (level * level));
  }
  Scatter scatter{.points = static_cast<int>(points.values.size())};
  const double usual = Median(points.variances);
  if (!(level > 0 && usual > 0)) return scatter;

  const Deviations kept = WithoutLoneOutliers(points);
  double weights = 0, weights2 = 0, mean = 0, square = 0, predicted = 0;
  for (std::size_t k = 0; k < kept.values.size(); ++k) {
    const double weight = WeightFor(kept.variances[k], usual), value = kept.values[k];
    weights += weight, weights2 += weight * weight, predicted += weight * kept.variances[k];
    mean += weight * value, square += weight * value * value;
  }
  scatter.level = level, scatter.predicted = predicted / weights;
  if (kept.values.size() >= 3)
    scatter.total = (square - mean * mean / weights) / (weights - weights2 / weights);
  scatter.white = scatter.predicted + WhiteExcess(points, usual);
  return scatter;
}

bool NoiseModel::IsExceeded(const Scatter& star, double variance) const {
  constexpr double kSigmas = 5, kFloors = 6;
  return variance > factor * star.predicted * (1.3 + kSigmas * star.uncertainty()) +
                        floor * (kFloors + kSigmas * star.uncertainty());
}

NoiseModel FitNoise(std::span<const Scatter> stars, double Scatter::*variance) {
  constexpr int kRounds = 12;
  std::vector<Scatter> measured;
  std::ranges::copy_if(stars, std::back_inserter(measured),
                       [&](const Scatter& star) { return std::isfinite(star.*variance); });
  if (measured.empty()) return {};
  NoiseModel model = GuessNoise(measured, variance);
  for (int round = 0; round < kRounds; ++round) model = ImproveNoise(measured, variance, model);
  return model;
}

}  // namespace nightjar::curves
