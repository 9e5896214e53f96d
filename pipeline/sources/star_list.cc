#include "pipeline/sources/star_list.h"

#include <algorithm>
#include <numbers>

#include "pipeline/statistics/fitting.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {
namespace {

constexpr double kFwhmPerSigma = 2.3548;
constexpr std::size_t kMostStars = 200;

// A peak's height is a mean of eight pixels.
double LeastHeight(double threshold) {
  return threshold / std::sqrt(8.0);
}

double Variance(const MeasuredStar& star) {
  return std::sqrt(star.xx * star.yy - star.xy * star.xy);
}

double ApertureArea(const MeasuredStar& star) {
  return std::numbers::pi * std::pow(MeasureStars::ApertureRadius(star), 2);
}

// The first sky of a frame is a little off, and an aperture that grows with the seeing would take that for
// a change of transparency. In a crowd, the corners can hold more than the star.
double NetFlux(const MeasuredStar& star) {
  return std::max(star.flux - star.surroundings * ApertureArea(star), 0.5 * star.core);
}

// The components of (a^2 - b^2) / (a^2 + b^2), which average across stars as a direction should.
Point Elongation(const MeasuredStar& star) {
  return {(star.xx - star.yy) / (star.xx + star.yy), 2 * star.xy / (star.xx + star.yy)};
}

struct Shape {
  double variance;
  Point elongation;
  double core_share;  // of the flux, in the Gaussian that fits best
  bool has_halo;
};

// Galaxies and blends are larger than stars, so the size comes from below the middle.
Shape TypicalShape(const std::vector<MeasuredStar>& stars) {
  std::vector<double> variances, xs, ys, shares, gross_shares;
  const bool any_unsaturated =
      std::any_of(stars.begin(), stars.end(), [](const MeasuredStar& star) { return !star.saturated; });
  double brightest = 0;
  for (const MeasuredStar& star : stars) {
    if (star.saturated && any_unsaturated) continue;
    brightest = std::max<double>(brightest, star.flux);
    if (variances.size() >= 40 || (variances.size() >= 10 && star.flux < 0.03 * brightest)) break;
    variances.push_back(Variance(star)), xs.push_back(Elongation(star).x), ys.push_back(Elongation(star).y);
    shares.push_back((star.core - 4 * std::numbers::pi * Variance(star) * star.surroundings) / NetFlux(star));
    gross_shares.push_back(star.core / star.flux);
  }
  // Beyond these bounds it is neighbours or noise, and not the wings.
  const double core_share = std::clamp(Median(shares), 0.8, 1.0);
  return {
      Quantile(variances, 0.35), {Median(xs), Median(ys)}, core_share, Quantile(gross_shares, 0.85) < 0.72};
}

// A large object can be the peak of two cells, and is then measured twice with nearly one flux.
bool HasTwin(const std::vector<Star>& brighter, Point position, double flux) {
  for (auto other = brighter.rbegin(); other != brighter.rend() && other->flux < 1.5 * flux; ++other) {
    if (std::abs(other->position.x - position.x) + std::abs(other->position.y - position.y) < 1.5)
      return true;
  }
  return false;
}

}  // namespace

int StarList::CountClear() const {
  return static_cast<int>(
      std::count_if(stars.begin(), stars.end(), [&](const Star& star) { return IsClear(star.height); }));
}

Plane<CellPeak> FindCellPeaks(Backend& backend, In<float> image, double level, double threshold) {
  const int cell = std::max(static_cast<int>(std::sqrt(image.size().area()) / 20), 20);
  auto peaks = backend.Zeros<CellPeak>(GridOf(image.size(), cell));
  backend.Run(FindPeaks{image,
                        static_cast<float>(level),
                        static_cast<float>(LeastHeight(threshold)),
                        {peaks.data(), peaks.size}});
  return peaks;
}

Pending<MeasuredStar> StartFindingStars(Backend& backend, In<float> image, In<Flags> flags,
                                        double threshold) {
  const StepScope step(backend, Step::kRegister);
  const Plane<CellPeak> peaks = FindCellPeaks(backend, image, 0, threshold);
  const auto stars = backend.New<MeasuredStar>(peaks.size);
  backend.Run(MeasureStars{image, flags, peaks.data(), static_cast<int>(peaks.size.area()), stars.data()});
  return backend.Download(stars);
}

StarList MakeStarList(const Image<MeasuredStar>& measured, const Distortion* distortion, double noise,
                      double shot_variance, double threshold) {
  StarList catalogue{.least_height = LeastHeight(threshold)};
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
  const Shape typical = TypicalShape(found);
  const double elongation = std::hypot(typical.elongation.x, typical.elongation.y);
  // Wings widen the fitted Gaussian by the same factor by which they add to its flux: to 3% for any Moffat
  // profile with a beta of 2 or more.
  catalogue.fwhm = kFwhmPerSigma * std::sqrt(typical.variance) * typical.core_share;
  catalogue.noise_area = 4 * std::numbers::pi * typical.variance / std::pow(typical.core_share, 2);
  catalogue.has_halo = typical.has_halo;
  catalogue.ellipticity = 1 - std::sqrt((1 - elongation) / (1 + elongation));

  catalogue.stars.reserve(std::min(found.size(), kMostStars));
  for (const MeasuredStar& star : found) {
    if (catalogue.stars.size() == kMostStars) break;
    const double variance = Variance(star), flux = NetFlux(star);
    const Point own = Elongation(star);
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
                               std::sqrt(2.5 * ApertureArea(star) * noise * noise + shot_variance * flux),
                               variance, star.core / (2 * std::numbers::pi * (variance + 0.75)),
                               !star.saturated && variance < 1.6 * typical.variance});
  }
  return catalogue;
}

}  // namespace nightjar
