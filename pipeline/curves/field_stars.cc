#include "pipeline/curves/field_stars.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "pipeline/backend/curve_operation.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::curves {
namespace {

// In units of the FWHM.
constexpr double kSameStar = 1, kPullingDistance = 3, kNeighbourhood = 7;

// Finds the stars near a place, among those added.
class StarGrid {
 public:
  explicit StarGrid(double reach) : reach_(reach) {}

  void Add(Point position, std::size_t star) { cells_[CellOf(position)].push_back(star); }

  // All within the reach, and some beyond.
  std::vector<std::size_t> Near(Point position) const {
    std::vector<std::size_t> stars;
    const auto [x, y] = CellOf(position);
    for (int k = 0; k < 9; ++k) {
      const auto cell = cells_.find(std::pair(x + k % 3 - 1, y + k / 3 - 1));
      if (cell != cells_.end()) stars.insert(stars.end(), cell->second.begin(), cell->second.end());
    }
    return stars;
  }

 private:
  std::pair<int, int> CellOf(Point position) const {
    return {static_cast<int>(std::floor(position.x / reach_)),
            static_cast<int>(std::floor(position.y / reach_))};
  }

  double reach_;
  absl::flat_hash_map<std::pair<int, int>, std::vector<std::size_t>> cells_;
};

std::vector<StarPlace> HighestPeaks(Backend& backend, const Plane<float>& image, double least_height,
                                    double fwhm) {
  constexpr std::size_t kMostPeaks = 100'000;
  const auto cells = backend.Zeros<CellPeak>(GridOf(image.size, std::max(static_cast<int>(fwhm), 4)));
  const double level = MeasureLevel(backend, image).mean;
  backend.Run(FindPeaks{image,
                        static_cast<float>(std::isnan(level) ? 0 : level),
                        static_cast<float>(least_height),
                        {cells.data(), cells.size}});
  Pending<CellPeak> found = backend.Download(cells);
  std::vector<CellPeak> peaks;
  std::ranges::copy_if(found.Get().pixels(), std::back_inserter(peaks),
                       [](const CellPeak& peak) { return peak.key != 0; });
  std::ranges::sort(peaks, std::greater(), &CellPeak::key);
  peaks.resize(std::min(peaks.size(), kMostPeaks));
  std::vector<StarPlace> places;
  places.reserve(peaks.size());
  for (const CellPeak& peak : peaks) {
    places.push_back(
        {static_cast<float>(peak.x(image.size.width)), static_cast<float>(peak.y(image.size.width)), true});
  }
  return places;
}

Image<ApertureSums> MeasureCores(Backend& backend, const FramePlanes& planes,
                                 const std::vector<StarPlace>& peaks, float noise, float fwhm) {
  const Size count{static_cast<int>(peaks.size()), 1};
  const Plane<StarPlace> places = backend.Table(peaks.data(), count);
  const auto sums = backend.New<ApertureSums>(count);
  backend.Run(CurveOperation{{planes.science,
                              planes.variance,
                              planes.flags,
                              0,
                              noise,
                              fwhm,
                              1,
                              {0.8f * fwhm},
                              3 * fwhm,
                              5 * fwhm,
                              places.data(),
                              count.width,
                              sums.data()}});
  return backend.Download(sums).Get();
}

// A saturated or defocused star has several peaks, of which the first stays.
std::vector<TrackedStar> WithoutTwins(const std::vector<TrackedStar>& peaks, double fwhm) {
  std::vector<TrackedStar> stars;
  StarGrid grid(kSameStar * fwhm);
  for (const TrackedStar& peak : peaks) {
    const auto is_twin = [&](std::size_t k) {
      return Distance(stars[k].position, peak.position) < kSameStar * fwhm;
    };
    if (std::ranges::any_of(grid.Near(peak.position), is_twin)) continue;
    grid.Add(peak.position, stars.size());
    stars.push_back(peak);
  }
  return stars;
}

void NoteNeighbours(double fwhm, double output_scale, std::vector<TrackedStar>& stars) {
  constexpr double kPullingFlux = 0.2;
  StarGrid grid(kNeighbourhood * fwhm);
  for (std::size_t k = 0; k < stars.size(); ++k) grid.Add(stars[k].position, k);
  for (TrackedStar& star : stars) {
    for (const std::size_t k : grid.Near(star.position)) {
      const double distance = Distance(stars[k].position, star.position), flux = stars[k].flux / star.flux;
      if (&stars[k] == &star || distance > kNeighbourhood * fwhm) continue;
      star.neighbours.push_back({distance * output_scale, flux});
      if (distance < kPullingDistance * fwhm && flux > kPullingFlux) star.centre = false;
    }
  }
}

}  // namespace

double UsableFwhm(double fwhm) {
  constexpr double kUsual = 3, kNarrowest = 2, kWidest = 60;
  return std::clamp(fwhm > 0 ? fwhm : kUsual, kNarrowest, kWidest);
}

std::vector<TrackedStar> FindFieldStars(const Stack& stack, const StackSummary& summary) {
  const double scale = stack.recipe().output_scale, fwhm = std::max(UsableFwhm(summary.fwhm) / scale, 1.5);
  const double noise = summary.noise * scale * scale, frame_noise = noise * std::sqrt(summary.frames);
  if (!(noise > 0)) return {};
  const Stack::Planes planes = stack.Resolve();
  // A peak's height is a mean of eight pixels.
  const std::vector<StarPlace> peaks = HighestPeaks(
      stack.backend(), planes.science, stack.recipe().star_sigma * frame_noise / std::sqrt(8.0), fwhm);
  if (peaks.empty()) return {};
  const Image<ApertureSums> cores =
      MeasureCores(stack.backend(), planes, peaks, static_cast<float>(noise), static_cast<float>(fwhm));

  constexpr double kLeastSnr = 5;
  std::vector<TrackedStar> found;
  for (const ApertureSums& core : cores.pixels()) {
    if (!(core.flux[0] > kLeastSnr * std::sqrt(core.variance[0]))) continue;
    found.push_back({.position = {core.x + static_cast<double>(summary.bounds.x),
                                  core.y + static_cast<double>(summary.bounds.y)},
                     .flux = core.flux[0],
                     .saturated = (core.saturated & 1) != 0});
  }
  std::ranges::stable_sort(found, std::greater(), &TrackedStar::flux);
  std::vector<TrackedStar> stars = WithoutTwins(found, fwhm);
  NoteNeighbours(fwhm, scale, stars);
  return stars;
}

}  // namespace nightjar::curves
