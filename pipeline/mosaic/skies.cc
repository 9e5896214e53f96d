#include "pipeline/mosaic/skies.h"

#include <algorithm>

#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/network.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::mosaic {
namespace {

class SkyFit {
 public:
  SkyFit(std::span<const Layer> layers, std::span<const double> scales, Rect bounds,
         std::vector<SkyCell> cells)
      : layers_(layers),
        bounds_(bounds),
        cells_(std::move(cells)),
        empty_(cells_.size(), true),
        planes_(layers.size()) {
    std::vector<std::vector<double>> levels(layers.size());
    for (SkyCell& cell : cells_) {
      for (Sample& level : cell.levels) {
        level.value *= scales[level.layer], level.variance *= std::pow(scales[level.layer], 2);
        levels[level.layer].push_back(level.value);
      }
    }
    for (std::size_t k = 0; k < layers.size(); ++k) planes_[k][0] = levels[k].empty() ? 0 : Median(levels[k]);
  }

  // `sky_weight` is that of an empty cell's level, against that of a difference between layers.
  void Improve(double sky_weight) {
    Network network = Differences();
    for (std::size_t k = 0; k < cells_.size(); ++k) {
      for (const Sample& level : cells_[k].levels) {
        if (empty_[k]) network.Pin(SumAt(cells_[k], level), level.value, sky_weight / level.variance);
        // What nothing else decides stays as it is.
        Hold(network, level, planes_[level.layer], kFaintWeight);
      }
    }
    planes_ = network.Solve();
    FindEmptyCells();
  }

  void ImproveDifferences() {
    constexpr double kSlopeWeight = 1e-3;  // an overlap is too narrow to say much of the slope across it
    Network network = Differences();
    for (const SkyCell& cell : cells_) {
      for (const Sample& level : cell.levels) Hold(network, level, {}, kSlopeWeight);
    }
    planes_ = network.Solve();
  }

  std::vector<SkyPlane> Planes() const {
    std::vector<SkyPlane> planes;
    for (std::size_t k = 0; k < layers_.size(); ++k) {
      const Rect own = layers_[k].bounds();
      planes.push_back(
          {MiddleOf(own), planes_[k][0], {planes_[k][1] / own.width, planes_[k][2] / own.height}});
    }
    return planes;
  }

 private:
  static constexpr double kFaintWeight = 1e-6;

  static void Hold(Network& network, const Sample& level, const Network::Terms& plane, double slope_weight) {
    network.Pin({level.layer, {1, 0, 0}}, plane[0], kFaintWeight / level.variance);
    network.Pin({level.layer, {0, 1, 0}}, plane[1], slope_weight / level.variance);
    network.Pin({level.layer, {0, 0, 1}}, plane[2], slope_weight / level.variance);
  }

  Network Differences() const {
    const double excess = ExcessOfDifferences();
    Network network(layers_.size());
    for (const SkyCell& cell : cells_) {
      const Sample& best = BestOf(cell);
      for (const Sample& level : cell.levels) {
        if (&level == &best) continue;
        const double surprise = std::pow(SurpriseOf(cell, level, best) / (3 * excess), 2);
        network.Tie(SumAt(cell, level), SumAt(cell, best), level.value - best.value,
                    1 / ((level.variance + best.variance) * (1 + surprise * surprise)));
      }
    }
    return network;
  }

  static const Sample& BestOf(const SkyCell& cell) {
    return *std::ranges::min_element(cell.levels, {}, &Sample::variance);
  }

  Network::Sum SumAt(const SkyCell& cell, const Sample& level) const {
    const Rect own = layers_[level.layer].bounds();
    const Point middle = MiddleOf(own),
                at = MiddleOf(Rect{bounds_.x + cell.column * kSkyCell, bounds_.y + cell.row * kSkyCell,
                                   kSkyCell, kSkyCell});
    return {level.layer, {1, (at.x - middle.x) / own.width, (at.y - middle.y) / own.height}};
  }

  double LightIn(const SkyCell& cell, const Sample& level) const {
    return level.value - SumAt(cell, level).Of(planes_);
  }

  double SurpriseOf(const SkyCell& cell, const Sample& a, const Sample& b) const {
    return (LightIn(cell, a) - LightIn(cell, b)) / std::sqrt(a.variance + b.variance);
  }

  // How many times their noise the layers still differ by. A high quantile, so that a layer which is far off
  // is not taken for a few bad cells.
  double ExcessOfDifferences() const {
    std::vector<double> surprises = {0};
    for (const SkyCell& cell : cells_) {
      for (const Sample& level : cell.levels) {
        if (&level != &BestOf(cell)) surprises.push_back(std::abs(SurpriseOf(cell, level, BestOf(cell))));
      }
    }
    return std::max(Quantile(surprises, 0.95) / 2, 1.0);
  }

  // A cell is not empty if it stands out alone, or together with its neighbours.
  void FindEmptyCells() {
    constexpr double kAloneSigmas = 3, kTogetherSigmas = 2.5;
    const Image<float> sigmas(bounds_.width / kSkyCell + 3, bounds_.height / kSkyCell + 3);  // with a border
    std::vector<double> dips = {0};
    for (const SkyCell& cell : cells_) {
      double sum = 0, weight = 0;
      for (const Sample& level : cell.levels)
        sum += LightIn(cell, level) / level.variance, weight += 1 / level.variance;
      sigmas(cell.column + 1, cell.row + 1) = static_cast<float>(sum / std::sqrt(weight));
      if (sum < 0) dips.push_back(sum / std::sqrt(weight));
    }
    // Light only adds, so what lies below the planes shows how far the sky strays from them.
    const double scatter = std::max(RobustSigma(dips, 0), 1.0);
    for (std::size_t k = 0; k < cells_.size(); ++k) {
      const int x = cells_[k].column + 1, y = cells_[k].row + 1;
      double around = 0;
      for (int near = 0; near < 9; ++near) around += sigmas(x + near % 3 - 1, y + near / 3 - 1);
      empty_[k] = sigmas(x, y) < kAloneSigmas * scatter && around / 3 < kTogetherSigmas * scatter;
    }
  }

  std::span<const Layer> layers_;
  Rect bounds_;
  std::vector<SkyCell> cells_;
  std::vector<bool> empty_;
  std::vector<Network::Terms> planes_;  // the level, and the rise across the layer on each axis
};

}  // namespace

std::vector<SkyPlane> MatchSkies(std::span<const Layer> layers, std::span<const double> scales, Rect bounds,
                                 std::vector<SkyCell> cells) {
  SkyFit fit(layers, scales, bounds, std::move(cells));
  // The overlaps lead until it is known which cells are empty.
  for (const double sky_weight : {0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.1, 0.1, 1.0, 1.0})
    fit.Improve(sky_weight);
  return fit.Planes();
}

std::vector<SkyPlane> MatchDifferences(std::span<const Layer> layers, std::span<const double> scales,
                                       Rect bounds, std::vector<SkyCell> cells) {
  constexpr int kRounds = 4;
  SkyFit fit(layers, scales, bounds, std::move(cells));
  for (int round = 0; round < kRounds; ++round) fit.ImproveDifferences();
  return fit.Planes();
}

}  // namespace nightjar::mosaic
