#include "pipeline/imaging/frame_scales.h"

#include <algorithm>
#include <vector>

#include "pipeline/geometry/local_affine.h"
#include "pipeline/geometry/point_grid.h"

namespace nightjar {
namespace {

struct FluxReading {
  std::size_t frame;
  double log_flux, variance;
};

using StarReadings = std::vector<std::vector<FluxReading>>;  // for each star

// A flat makes pixels surface brightness, so a star's sum is too high where the optics make them small.
double PixelAreaAt(const Registration& placed, Point pixel) {
  const double own = placed.distortion ? AffineNear(*placed.distortion, pixel, 1).determinant() : 1;
  return std::abs(own * placed.to_stack.determinant());
}

// The frame's edge cuts an aperture of three FWHM long before it keeps a star from being listed.
bool IsWhole(const Star& star, const FrameInfo& frame) {
  const double reach = 3 * 2.355 * std::sqrt(star.variance);
  const auto [x, y] = star.position;
  return std::min({x, y, frame.width - 1 - x, frame.height - 1 - y}) > reach;
}

StarReadings ReadStars(std::span<const Subject> subjects, std::span<const SweptFrame> records, Rect bounds) {
  constexpr double kLeastSnr = 15, kFlatError = 0.003, kSameStar = 2;  // the last in pixels
  StarReadings stars;
  PointGrid places(bounds, 1000);
  for (std::size_t k = 0; k < records.size(); ++k) {
    // A halo moves light in and out of every aperture together.
    if (!records[k].stacked() || subjects[k].catalogue.has_halo) continue;
    const Registration& placed = records[k].result.registration;
    for (const Star& star : subjects[k].catalogue.stars) {
      if (!star.photometric || !(star.flux > kLeastSnr * star.flux_error) || !IsWhole(star, subjects[k].info))
        continue;
      const Point place = placed.to_stack(star.position);
      std::size_t same = stars.size();
      places.ForEachNear(place, kSameStar, [&](std::size_t other, double) { same = other; });
      if (same == stars.size()) places.Add(place, same), stars.emplace_back();
      stars[same].push_back(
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
  for (const std::vector<FluxReading>& star : stars) {
    if (star.size() < 2) continue;
    const auto value = [&](const FluxReading& reading) { return reading.log_flux - excess[reading.frame]; };
    const auto weight = [&](const FluxReading& reading, double mean) {
      const double surprise =
          std::pow(value(reading) - mean, 2) / (9 * reading.variance + tolerance * tolerance);
      return 1 / (reading.variance * (1 + surprise * surprise));
    };
    double mean = value(star[star.size() / 2]);
    for (int round = 0; round < 3; ++round) {
      WeightedSum own;
      for (const FluxReading& reading : star) own.Add(value(reading), weight(reading, mean));
      mean = own.mean();
    }
    for (const FluxReading& reading : star)
      residuals[reading.frame].Add(value(reading) - mean, weight(reading, mean));
  }
  return residuals;
}

}  // namespace

void RefineScales(std::span<const Subject> subjects, std::span<SweptFrame> records, Rect bounds) {
  constexpr int kRounds = 20, kLeastStars = 5;
  constexpr double kMostError = 0.01;
  const StarReadings stars = ReadStars(subjects, records, bounds);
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
