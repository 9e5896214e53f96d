#include "pipeline/sources/star_list.h"

#include <algorithm>
#include <numbers>

#include "pipeline/base/gaussian.h"
#include "pipeline/sources/shape.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostStars = 200;

// A peak's height is a mean of eight pixels.
double LeastHeight(double threshold) {
  return threshold / std::sqrt(8.0);
}

// Wings widen the fitted Gaussian by the same factor by which they add to its flux: to 3% for any Moffat
// profile with a beta of 2 or more.
double FwhmOfShape(const StarShape& shape) {
  return kFwhmPerSigma * std::sqrt(shape.variance) * shape.core_share;
}

// A large object can be the peak of two cells, and is then measured twice with nearly one flux.
bool HasTwin(const std::vector<Star>& brighter, Point position, double flux) {
  const auto end = brighter.rbegin() + static_cast<std::ptrdiff_t>(std::min(brighter.size(), kMostStars));
  for (auto other = brighter.rbegin(); other != end && other->flux < 1.5 * flux; ++other) {
    if (std::abs(other->position.x - position.x) + std::abs(other->position.y - position.y) < 1.5)
      return true;
  }
  return false;
}

// `cell` is in pixels.
Plane<CellPeak> PeaksInCells(Backend& backend, In<float> image, double level, double least_height, int cell) {
  auto peaks = backend.Zeros<CellPeak>(GridOf(image.size(), cell));
  backend.Run(FindPeaks{
      image, static_cast<float>(level), static_cast<float>(least_height), {peaks.data(), peaks.size}});
  return peaks;
}

Pending<MeasuredStar> StartMeasuringPeaks(Backend& backend, In<float> image, In<Flags> flags,
                                          const Plane<CellPeak>& peaks) {
  const auto stars = backend.New<MeasuredStar>(peaks.size);
  backend.Run(MeasureStars{image, flags, peaks.data(), static_cast<int>(peaks.size.area()), stars.data()});
  return backend.Download(stars);
}

StarList ListBrightest(const Image<MeasuredStar>& measured, const Distortion* distortion, double noise,
                       double shot_variance, double least_height, std::size_t most) {
  StarList catalogue{.least_height = least_height};
  std::vector<MeasuredStar> found;
  found.reserve(measured.size());
  for (const MeasuredStar& star : measured.pixels()) {
    if (!(star.flux > 0)) continue;
    found.push_back(star);
    catalogue.count += star.peaks;
  }
  if (found.empty()) return catalogue;
  std::stable_sort(found.begin(), found.end(),
                   [](const MeasuredStar& a, const MeasuredStar& b) { return a.flux > b.flux; });
  const SourceShapes shapes = ShapesOf(found, noise);
  const StarShape &typical = shapes.typical, point = shapes.points.value_or(typical);
  const double elongation = std::hypot(typical.elongation.x, typical.elongation.y);
  catalogue.fwhm = FwhmOfShape(point);
  if (shapes.points) catalogue.galaxy_fwhm = FwhmOfShape(typical);
  catalogue.noise_area = 4 * std::numbers::pi * point.variance / std::pow(point.core_share, 2);
  catalogue.has_halo = typical.has_halo;
  catalogue.ellipticity = 1 - std::sqrt((1 - elongation) / (1 + elongation));

  catalogue.stars.reserve(std::min(found.size(), most));
  for (const MeasuredStar& star : found) {
    if (catalogue.stars.size() == most) break;
    const double variance = VarianceOf(star), flux = NetFluxOf(star);
    const Point own = ElongationOf(star);
    const double oddness =
        std::sqrt(std::pow(own.x - typical.elongation.x, 2) + std::pow(own.y - typical.elongation.y, 2));
    if (oddness > 0.75 && found.size() >= 5) continue;  // a piece of a trail or of a bad column
    const Point pixel{star.x, star.y};
    const Point position = distortion ? (*distortion)(pixel) : pixel;
    if (HasTwin(catalogue.stars, position, flux)) continue;
    // The errors of a Gaussian's centre: from the sky, from its own photons, and from its not being one.
    const double floor = star.saturated ? 0.05 : 0.006 + 0.05 * oddness;
    const double error2 = variance * (8 * std::numbers::pi * variance * noise * noise / (flux * flux) +
                                      shot_variance / flux + floor * floor);
    catalogue.stars.push_back({position, std::sqrt(error2), flux,
                               std::sqrt(2.5 * ApertureAreaOf(star) * noise * noise + shot_variance * flux),
                               variance, star.core / (2 * std::numbers::pi * (variance + 0.75)),
                               !star.saturated && variance < 1.6 * typical.variance});
  }
  return catalogue;
}

}  // namespace

int StarList::CountClear() const {
  return static_cast<int>(
      std::count_if(stars.begin(), stars.end(), [&](const Star& star) { return IsClear(star.height); }));
}

Plane<CellPeak> FindCellPeaks(Backend& backend, In<float> image, double level, double threshold) {
  const int cell = std::max(static_cast<int>(std::sqrt(image.size().area()) / 20), 20);
  return PeaksInCells(backend, image, level, LeastHeight(threshold), cell);
}

Pending<MeasuredStar> StartFindingStars(Backend& backend, In<float> image, In<Flags> flags,
                                        double threshold) {
  const StepScope step(backend, Step::kRegister);
  return StartMeasuringPeaks(backend, image, flags, FindCellPeaks(backend, image, 0, threshold));
}

StarList MakeStarList(const Image<MeasuredStar>& measured, const Distortion* distortion, double noise,
                      double shot_variance, double threshold) {
  return ListBrightest(measured, distortion, noise, shot_variance, LeastHeight(threshold), kMostStars);
}

StarList FindAllStars(Backend& backend, In<float> image, const StarList& known, const Distortion* distortion,
                      double noise) {
  // With this many cells for each star, few stars share one.
  constexpr int kCellsForEach = 6, kLargestCrowd = 30000;
  const StepScope step(backend, Step::kRegister);
  const double cell_area = static_cast<double>(image.size().area()) /
                           (kCellsForEach * std::clamp(known.count, 100, kLargestCrowd));
  const Plane<CellPeak> peaks = PeaksInCells(backend, image, 0, known.least_height,
                                             std::max(static_cast<int>(std::sqrt(cell_area)), 4));
  return ListBrightest(StartMeasuringPeaks(backend, image, {}, peaks).Get(), distortion, noise, 0,
                       known.least_height, peaks.size.area());
}

StarList FindManyStars(Backend& backend, In<float> image, In<Flags> flags, const Distortion* distortion,
                       double noise, double shot_variance, double threshold) {
  constexpr int kCellsAcross = 40, kLeastCell = 12;
  const int cell = std::max(static_cast<int>(std::sqrt(image.size().area())) / kCellsAcross, kLeastCell);
  const Plane<CellPeak> peaks = PeaksInCells(backend, image, 0, LeastHeight(threshold), cell);
  return ListBrightest(StartMeasuringPeaks(backend, image, flags, peaks).Get(), distortion, noise,
                       shot_variance, LeastHeight(threshold), peaks.size.area());
}

}  // namespace nightjar
