#include "pipeline/detector/pedestal.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// A polynomial of `order` through the rows, without those that a hit or a bleeding star spoiled.
std::vector<double> FitRows(const std::vector<double>& means, int order) {
  const int count = static_cast<int>(means.size()), terms = std::min(order + 1, count);
  std::vector<double> chebyshev;
  chebyshev.reserve(means.size() * terms);
  for (int row = 0; row < count; ++row) {
    const double t = (2.0 * row + 1) / count - 1;
    double before = t, present = 1;
    for (int k = 0; k < terms; ++k) {
      chebyshev.push_back(present);
      before = std::exchange(present, 2 * t * present - before);
    }
  }
  return FitRobustly(chebyshev, terms, means).model;
}

// Differences between neighbouring rows are free of the bias's slow drift.
Strip DescribeStrip(const std::vector<double>& means, double level, int width) {
  std::vector<double> steps;
  for (std::size_t row = 1; row < means.size(); ++row) steps.push_back(means[row] - means[row - 1]);
  return {level, 0.5 * std::pow(RobustSigma(std::move(steps), 0), 2) * width, static_cast<int>(means.size())};
}

Pedestal FromOverscan(const Amplifier& amplifier, const Recipe& recipe, const RowMeans& row_means) {
  const Rect data = amplifier.data, strip = amplifier.overscan;
  const bool wants_rows = recipe.overscan_method == OverscanMethod::kRows;
  const bool by_rows = wants_rows && strip.y <= data.y && strip.top() >= data.top();
  const std::vector<double> means =
      row_means(amplifier, by_rows ? Rect{strip.x, data.y, strip.width, data.height} : strip);
  const std::vector<double> fit = FitRows(means, by_rows ? recipe.overscan_order : 0);
  Pedestal pedestal{fit[fit.size() / 2]};
  if (std::isnan(pedestal.level))
    return {.warning = "the overscan has no defined pixel, and is not subtracted"};
  pedestal.strip = DescribeStrip(means, pedestal.level, strip.width);
  if (by_rows) {
    for (const double level : fit) pedestal.rows.push_back(static_cast<float>(level - pedestal.level));
  } else if (wants_rows) {
    pedestal.warning = "the overscan does not lie beside every row: its mean is subtracted, not a fit by row";
  }
  return pedestal;
}

// A row has too few reference pixels to show which of them is hot, but the rows around it do.
std::vector<double> WithoutSpikes(std::vector<double> means) {
  constexpr int kReach = 3;
  const int rows = static_cast<int>(means.size());
  std::vector<double> excess(rows);
  for (int row = 0; row < rows; ++row) {
    excess[row] = means[row] - Median({means.begin() + std::max(row - kReach, 0),
                                       means.begin() + std::min(row + kReach + 1, rows)});
  }
  const double limit = 6 * RobustSigma(excess, 0) + 1;
  for (int row = 0; row < rows; ++row) {
    if (std::abs(excess[row]) > limit) means[row] -= excess[row];
  }
  return means;
}

// The side columns give each row's drift, which all amplifiers share. A few pixels a row are noisy, so
// neighbouring rows are averaged.
std::vector<float> RowDrift(const RawFrame& raw, const Amplifier& target, int border,
                            const RowMeans& row_means) {
  constexpr int kReach = 8;
  const int rows = target.data.height;
  std::vector<double> sums(rows), counts(rows);
  for (const Amplifier& amplifier : raw.amplifiers) {
    if (amplifier.y != target.y || amplifier.data.height != rows) continue;
    const Rect data = amplifier.data;
    for (const bool left : {true, false}) {
      if (left ? amplifier.x != 0 : amplifier.x + data.width != raw.info.width) continue;
      const int x = left != amplifier.flip_x ? data.x : data.right() - border;
      const std::vector<double> means = WithoutSpikes(row_means(amplifier, {x, data.y, border, rows}));
      const double level = Median(means);
      for (int row = 0; row < rows; ++row) {
        if (!std::isnan(means[row])) sums[row] += means[row] - level, counts[row] += 1;
      }
    }
  }
  std::vector<float> drift(rows);
  for (int row = 0; row < rows; ++row) {
    double sum = 0, count = 0;
    for (int near = std::max(row - kReach, 0); near <= std::min(row + kReach, rows - 1); ++near) {
      sum += sums[near], count += counts[near];
    }
    drift[row] = count > 0 ? static_cast<float>(sum / count) : 0.f;
  }
  return drift;
}

// The top and bottom rows give the amplifier's own level.
Pedestal FromReferencePixels(const RawFrame& raw, const Amplifier& amplifier, int border,
                             const RowMeans& row_means) {
  const Rect data = amplifier.data;
  Pedestal pedestal{0, RowDrift(raw, amplifier, border, row_means)};
  std::vector<double> levels;
  for (const bool bottom : {true, false}) {
    if (bottom ? amplifier.y != 0 : amplifier.y + data.height != raw.info.height) continue;
    const int y = bottom != amplifier.flip_y ? data.y : data.top() - border;
    const std::vector<double> means = row_means(amplifier, {data.x, y, data.width, border});
    for (int k = 0; k < border; ++k)
      levels.push_back(means[k] - pedestal.rows[bottom ? k : data.height - border + k]);
  }
  if (const double level = Median(levels); !std::isnan(level)) {
    pedestal.level = level;
  } else {
    pedestal.warning = "an amplifier has no reference rows, so its level is not subtracted";
  }
  return pedestal;
}

}  // namespace

bool IsLit(const Strip& strip, const Strip& unlit, std::optional<double> gain) {
  // Less is what poor charge transfer drags into a true overscan, and does no harm.
  constexpr double kLeastElectrons = 50;
  const double excess = strip.level - unlit.level, added_variance = strip.variance - unlit.variance;
  // A robust variance is uncertain by 2.7 / sqrt(rows) of itself, and this is 3 sigma of a ratio of two.
  const double chance = std::max(12 / std::sqrt(std::max(std::min(strip.rows, unlit.rows), 1)), 0.5);
  // Headers' gains are often wrong by a factor of a few.
  const double least_photon_variance = excess / (4 * gain.value_or(5));
  return excess * gain.value_or(1) > kLeastElectrons && added_variance > chance * unlit.variance &&
         added_variance > least_photon_variance;
}

std::vector<Pedestal> MeasurePedestals(const RawFrame& raw, const Recipe& recipe, const RowMeans& row_means) {
  std::vector<Pedestal> pedestals;
  for (const Amplifier& amplifier : raw.amplifiers) {
    if (recipe.reference_pixels > 0 && !raw.info.is_master) {
      pedestals.push_back(FromReferencePixels(raw, amplifier, recipe.reference_pixels, row_means));
    } else if (!amplifier.overscan.empty() && recipe.overscan_method != OverscanMethod::kOff) {
      pedestals.push_back(FromOverscan(amplifier, recipe, row_means));
    } else {
      pedestals.emplace_back();
    }
  }
  return pedestals;
}

}  // namespace nightjar
