#include "pipeline/imaging/frame_scales.h"

#include <algorithm>
#include <map>

#include "pipeline/geometry/local_affine.h"
#include "pipeline/geometry/measures.h"

namespace nightjar {
namespace {

struct FluxReading {
  std::size_t frame;
  double log_flux, variance;
};

struct ReadStar {
  Point place;  // in the stack
  std::vector<FluxReading> readings;
};

// A flat makes pixels surface brightness, so a star's sum is too high where the optics make them small.
double PixelAreaAt(const Registration& placed, Point pixel) {
  const double own = placed.distortion ? AffineNear(*placed.distortion, pixel, 1).determinant() : 1;
  return std::abs(own * placed.to_stack.determinant());
}

class StarReadings {
 public:
  void Add(Point place, const FluxReading& reading) {
    const int column = static_cast<int>(std::floor(place.x / kReach)),
              row = static_cast<int>(std::floor(place.y / kReach));
    for (int near = 0; near < 9; ++near) {
      const auto found = stars_.find({column + near % 3 - 1, row + near / 3 - 1});
      if (found != stars_.end() && Distance(found->second.place, place) < kReach)
        return found->second.readings.push_back(reading);
    }
    stars_.try_emplace({column, row}, ReadStar{place, {reading}});
  }

  const auto& by_cell() const { return stars_; }

 private:
  static constexpr double kReach = 2;  // pixels

  std::map<std::pair<int, int>, ReadStar> stars_;
};

StarReadings ReadStars(std::span<const Subject> subjects, std::span<const SweptFrame> records) {
  constexpr double kLeastSnr = 15, kFlatError = 0.003;
  StarReadings stars;
  for (std::size_t k = 0; k < records.size(); ++k) {
    // A halo moves light in and out of every aperture together.
    if (!records[k].stacked() || subjects[k].catalogue.has_halo) continue;
    const Registration& placed = records[k].result.registration;
    for (const Star& star : subjects[k].catalogue.stars) {
      if (!star.photometric || !(star.flux > kLeastSnr * star.flux_error)) continue;
      stars.Add(placed.to_stack(star.position),
                {k, std::log(star.flux * records[k].alignment->scale * PixelAreaAt(placed, star.position)),
                 std::pow(star.flux_error / star.flux, 2) + kFlatError * kFlatError});
    }
  }
  return stars;
}

struct WeightedSum {
  double sum = 0, weight = 0;
  int count = 0;

  void Add(double value, double own) { sum += own * value, weight += own, ++count; }
  double mean() const { return sum / weight; }
};

// How far each frame's stars lie above their means, once `excess` is taken off. A reading that is `tolerance`
// off, or three sigmas, has half its weight.
std::vector<WeightedSum> ResidualsOf(const StarReadings& stars, std::span<const double> excess,
                                     double tolerance) {
  std::vector<WeightedSum> residuals(excess.size());
  for (const auto& [cell, star] : stars.by_cell()) {
    if (star.readings.size() < 2) continue;
    const auto value = [&](const FluxReading& reading) { return reading.log_flux - excess[reading.frame]; };
    const auto weight = [&](const FluxReading& reading, double mean) {
      const double surprise =
          std::pow(value(reading) - mean, 2) / (9 * reading.variance + tolerance * tolerance);
      return 1 / (reading.variance * (1 + surprise * surprise));
    };
    double mean = value(star.readings[star.readings.size() / 2]);
    for (int round = 0; round < 3; ++round) {
      WeightedSum own;
      for (const FluxReading& reading : star.readings) own.Add(value(reading), weight(reading, mean));
      mean = own.mean();
    }
    for (const FluxReading& reading : star.readings)
      residuals[reading.frame].Add(value(reading) - mean, weight(reading, mean));
  }
  return residuals;
}

}  // namespace

void RefineScales(std::span<const Subject> subjects, std::span<SweptFrame> records) {
  constexpr int kRounds = 20, kLeastStars = 5;
  constexpr double kMostError = 0.01;
  const StarReadings stars = ReadStars(subjects, records);
  std::vector<double> excess(records.size());
  std::vector<bool> firm(records.size());
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<WeightedSum> residuals = ResidualsOf(stars, excess, 0.1 * std::pow(0.5, round));
    for (std::size_t k = 0; k < records.size(); ++k) {
      firm[k] = residuals[k].count >= kLeastStars && residuals[k].weight * kMostError * kMostError > 1;
      excess[k] = firm[k] ? excess[k] + residuals[k].mean() : 0;
    }
  }
  WeightedSum common;
  for (std::size_t k = 0; k < records.size(); ++k) {
    if (firm[k]) common.Add(excess[k], 1);
  }
  for (std::size_t k = 0; k < records.size(); ++k) {
    if (!firm[k]) continue;
    records[k].alignment->scale *= std::exp(common.mean() - excess[k]);
    records[k].result.quality.transparency = 1 / records[k].alignment->scale;
  }
}

}  // namespace nightjar
