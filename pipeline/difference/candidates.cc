#include "pipeline/difference/candidates.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/difference/sightings.h"
#include "pipeline/difference/weeding.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::difference {
namespace {

constexpr std::size_t kMostPeaks = 2000;

int HalfCutout(const Match& match) {
  return std::max(static_cast<int>(std::ceil(kWeedingReach * match.fwhm())), 10);
}

// The strongest first.
std::vector<Point> PeaksOf(Backend& backend, const Subtraction& subtraction, double threshold,
                           Search& search) {
  const Size size = subtraction.score.size;
  const auto grid =
      backend.Zeros<CellPeak>(GridOf(size, std::max(static_cast<int>(2 * subtraction.match.fwhm()), 6)));
  backend.Run(FindExtremes{subtraction.score, static_cast<float>(threshold), {grid.data(), grid.size}});
  const Image<CellPeak> cells = backend.Download(grid).Get();
  std::vector<CellPeak> peaks;
  std::ranges::copy_if(cells.pixels(), std::back_inserter(peaks),
                       [](CellPeak cell) { return cell.key != 0; });
  std::ranges::sort(peaks, std::greater(), &CellPeak::key);
  if (peaks.size() > kMostPeaks) {
    search.warnings.push_back(
        fmt::format("the difference has {} peaks, of which only the {} above {:.1f} sigma are looked at",
                    peaks.size(), kMostPeaks, peaks[kMostPeaks].height()));
    peaks.resize(kMostPeaks);
  }
  std::vector<Point> places;
  for (const CellPeak peak : peaks)
    places.push_back({static_cast<double>(peak.x(size.width)), static_cast<double>(peak.y(size.width))});
  return places;
}

// A star's slope adds to the variance on all sides of it but not at its centre, so that too is interpolated.
Flux FluxAt(const MatchedFilter& filter, Patch<float> filtered, Patch<float> error, Point place,
            Point offset) {
  const Corner pixel = NearestPixel(offset);
  if (std::isnan(error(pixel.x, pixel.y))) return {};
  std::array<float, 49> variances;
  for (int k = 0; k < 49; ++k)
    variances[k] = Square(Or(error(pixel.x + k % 7 - 3, pixel.y + k / 7 - 3), error(pixel.x, pixel.y)));
  const double variance = std::max(Interpolate({&variances[24], 3}, {offset.x - pixel.x, offset.y - pixel.y}),
                                   0.1 * variances[24]);
  const double response = filter.ResponseAt(place), value = Interpolate(filtered, offset);
  return {(std::isnan(value) ? filtered(pixel.x, pixel.y) : value) / response,
          std::sqrt(variance) / response};
}

// Fills in the rest of `around`.
Candidate MeasurePeak(const Subtraction& subtraction, Point pixel, Surroundings& around) {
  const MatchedFilter& filter = *subtraction.filter;
  // The noise varies across a host, which moves the score's peak a little from the light's.
  const Corner top = around.top =
      TopOf(around.filtered, static_cast<int>(std::ceil(subtraction.match.sigma)));
  std::array<double, 9> values;
  for (int k = 0; k < 9; ++k)
    values[k] = around.filtered(top.x + (k % 3 - 1) * filter.step, top.y + (k / 3 - 1) * filter.step);
  const PeakShape shape = ShapeOfPeak(values, filter.step);
  around.curvature = shape.curvature;
  Point offset{top.x + shape.offset.x, top.y + shape.offset.y};
  if (const Corner at = NearestPixel(offset); std::isnan(around.error(at.x, at.y))) offset = {};
  const Point position{pixel.x + offset.x, pixel.y + offset.y};
  return {position, FluxAt(filter, around.filtered, around.error, position, offset)};
}

// Whether a peak needs the skirt of a brighter one to pass the threshold. Far out, the skirt is a bound on
// any star's wings.
bool IsSkirtOf(const Candidate& brighter, const Candidate& own, const Subtraction& subtraction,
               double threshold) {
  const double fwhm = subtraction.match.fwhm(), dx = own.position.x - brighter.position.x,
               dy = own.position.y - brighter.position.y;
  const double distance2 = dx * dx + dy * dy;
  if (distance2 > 400 * fwhm * fwhm) return false;
  if (distance2 < fwhm * fwhm) return true;
  const std::vector<double>& skirt = subtraction.filter->skirt;
  const auto ring = static_cast<std::size_t>(std::sqrt(distance2));
  const double share =
      std::max(ring < skirt.size() ? 1.5 * skirt[ring] : 0, std::pow(1 + distance2 / (fwhm * fwhm), -2));
  const double lent = share * std::abs(brighter.flux.value);
  return lent > 0.5 * own.flux.error && std::abs(own.flux.value) - lent < threshold * own.flux.error;
}

std::vector<Candidate> WithoutSkirts(std::vector<Candidate> all, const Subtraction& subtraction,
                                     double threshold) {
  std::ranges::stable_sort(all, std::greater(),
                           [](const Candidate& one) { return std::abs(one.flux.value); });
  std::vector<Candidate> kept;
  for (const Candidate& own : all) {
    const auto hides = [&](const Candidate& brighter) {
      return IsSkirtOf(brighter, own, subtraction, threshold);
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(own);
  }
  std::ranges::stable_sort(kept, std::greater(),
                           [](const Candidate& one) { return std::abs(one.flux.snr()); });
  return kept;
}

// What has come to empty sky, and what has left the sky empty nearby with much the same flux, are one object.
void PairMovers(std::vector<Candidate>& candidates, double fwhm) {
  const auto is_alone = [](const Candidate& one) {
    const double rest = one.template_flux + std::min(one.flux.value, 0.0);
    return one.weed == Weed::kNone && std::abs(rest) < 0.2 * std::abs(one.flux.value) + 2 * one.flux.error;
  };
  for (Candidate& come : candidates) {
    if (come.flux.value < 0 || !is_alone(come)) continue;
    for (Candidate& gone : candidates) {
      if (gone.flux.value > 0 || gone.moving || !is_alone(gone) ||
          Distance(come.position, gone.position) > 12 * fwhm)
        continue;
      if (std::abs(come.flux.value + gone.flux.value) > 0.3 * come.flux.value) continue;
      come.moving = gone.moving = true;
      break;
    }
  }
}

void GiveCutouts(Backend& backend, const Subtraction& subtraction, std::vector<Candidate>& candidates) {
  std::vector<Point> places;
  for (const Candidate& candidate : candidates) {
    if (IsWorthALook(candidate)) places.push_back(candidate.position);
  }
  const std::vector<Cutouts> cutouts = CutOutAt(backend, subtraction, places);
  auto next = cutouts.begin();
  for (Candidate& candidate : candidates) {
    if (IsWorthALook(candidate)) candidate.cutouts = *next++;
  }
}

}  // namespace

Search FindCandidates(Backend& backend, const Recipe& recipe, const Subtraction& subtraction) {
  Search search;
  const double threshold = recipe.candidate_sigma;
  // A peak may lie between pixels.
  const std::vector<Point> peaks = PeaksOf(backend, subtraction, 0.9 * (threshold - kHostAllowance), search);
  if (peaks.empty()) return search;
  const Cutter cutter(backend, peaks, HalfCutout(subtraction.match));
  Patches<float> filtered = cutter.Cut(subtraction.filtered), errors = cutter.Cut(subtraction.filtered_error),
                 matched = cutter.Cut(subtraction.matched), differences = cutter.Cut(subtraction.difference),
                 hosts = Cutter(backend, peaks, static_cast<int>(std::ceil(subtraction.match.sigma)))
                             .Cut(subtraction.filtered_template);
  Patches<Flags> ours = cutter.Cut(subtraction.science.planes.flags),
                 theirs = cutter.Cut(subtraction.reference.planes.flags);
  std::vector<Candidate> all;
  for (std::size_t k = 0; k < peaks.size(); ++k) {
    Surroundings around{filtered[k], errors[k], matched[k], differences[k], ours[k], theirs[k]};
    Candidate candidate = MeasurePeak(subtraction, peaks[k], around);
    candidate.template_flux =
        hosts[k](around.top.x, around.top.y) / subtraction.filter->ResponseAt(candidate.position);
    const bool hosted = candidate.flux.value > 0 && IsOnGalaxy(subtraction, around, candidate);
    if (!(std::abs(candidate.flux.snr()) > threshold - (hosted ? kHostAllowance : 0))) continue;
    JudgePeak(subtraction, around, threshold, candidate);
    all.push_back(std::move(candidate));
  }
  search.candidates = WithoutSkirts(std::move(all), subtraction, threshold);
  PairMovers(search.candidates, subtraction.match.fwhm());
  GiveCutouts(backend, subtraction, search.candidates);
  return search;
}

std::vector<Flux> MeasureAt(Backend& backend, const Subtraction& subtraction, std::span<const Point> places) {
  if (places.empty()) return {};
  const Cutter cutter(backend, places, 4);
  Patches<float> filtered = cutter.Cut(subtraction.filtered), errors = cutter.Cut(subtraction.filtered_error);
  std::vector<Flux> fluxes(places.size());
  for (std::size_t k = 0; k < places.size(); ++k) {
    if (std::isnan(errors[k](0, 0))) continue;
    const Corner pixel = NearestPixel(places[k]);
    fluxes[k] = FluxAt(*subtraction.filter, filtered[k], errors[k], places[k],
                       {places[k].x - pixel.x, places[k].y - pixel.y});
  }
  return fluxes;
}

std::vector<Cutouts> CutOutAt(Backend& backend, const Subtraction& subtraction,
                              std::span<const Point> places) {
  if (places.empty()) return {};
  const Cutter cutter(backend, places, HalfCutout(subtraction.match));
  Patches<float> science = cutter.Cut(subtraction.science.planes.science),
                 matched = cutter.Cut(subtraction.matched), difference = cutter.Cut(subtraction.difference);
  std::vector<Cutouts> cutouts;
  for (std::size_t k = 0; k < places.size(); ++k)
    cutouts.push_back({CopyOf(science[k]), CopyOf(matched[k]), CopyOf(difference[k])});
  return cutouts;
}

}  // namespace nightjar::difference
