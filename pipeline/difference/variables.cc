#include "pipeline/difference/variables.h"

#include <algorithm>

#include "pipeline/difference/matched_filter.h"
#include "pipeline/difference/planes.h"
#include "pipeline/difference/track.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

constexpr std::size_t kMostSuspects = 40, kMostComparisons = 15, kLeastComparisons = 3;

// The most that a pixel of a star's core lacks of the weight around the star, as a share.
double DipOf(Patch<float> weight) {
  double least = INFINITY;
  std::vector<double> around;
  for (int k = 0; k < 9; ++k) {
    const int x = k % 3 - 1, y = k / 3 - 1;
    least = std::fmin(least, weight(x, y));
    if (k != 4) around.push_back(weight(x * weight.half, y * weight.half));
  }
  return 1 - least / Median(std::move(around));
}

// The template's stars within a FWHM of the peaks, which lie on what rejection has left of a change.
std::vector<Point> StarsUnder(Backend& backend, const Subtraction& subtraction,
                              std::span<const Candidate> peaks) {
  std::vector<Point> places, stars;
  for (const Candidate& peak : peaks) {
    if (peak.weed != Weed::kSaturated && peak.template_flux > 5 * peak.flux.error)
      places.push_back(peak.position);
  }
  if (places.empty()) return stars;
  const int reach = static_cast<int>(std::ceil(subtraction.match.fwhm())) + 1;
  Patches<float> templates = Cutter(backend, places, reach).Cut(subtraction.filtered_template);
  for (std::size_t k = 0; k < places.size(); ++k) {
    const Patch<float> light = templates[k];
    const Corner pixel = NearestPixel(places[k]), top = TopOf(light, reach - 1);
    std::array<double, 9> values;
    for (int n = 0; n < 9; ++n) values[n] = light(top.x + n % 3 - 1, top.y + n / 3 - 1);
    if (std::ranges::max(values) > values[4]) continue;
    const Point fine = ShapeOfPeak(values, 1).offset;
    stars.push_back({pixel.x + top.x + fine.x, pixel.y + top.y + fine.y});
  }
  return stars;
}

}  // namespace

VariableSearch::VariableSearch(Backend& backend, const Recipe& recipe, const Subtraction& subtraction,
                               std::span<const Candidate> peaks, const Plane<float>& weight, int frames)
    : backend_(backend), threshold_(recipe.candidate_sigma), subtraction_(subtraction) {
  const double fwhm = subtraction.match.fwhm();
  std::vector<Point> stars;
  for (const StarPair& pair : subtraction.reference.stars)
    stars.push_back({pair.reference.x, pair.reference.y});
  const std::size_t paired = stars.size();
  std::ranges::copy(StarsUnder(backend, subtraction, peaks), std::back_inserter(stars));
  if (stars.empty()) return;
  Patches<float> weights = Cutter(backend, stars, static_cast<int>(std::ceil(3 * fwhm))).Cut(weight);
  std::vector<std::pair<double, Point>> dips;
  for (std::size_t k = 0; k < stars.size(); ++k) {
    // A cosmic ray or a trail costs one frame. Under a peak, any loss may be what spoilt it.
    if (const double dip = DipOf(weights[k]); dip * frames > (k < paired ? 1.3 : 0.3)) {
      dips.emplace_back(dip, stars[k]);
    } else if (k < paired && comparisons_.size() < kMostComparisons) {
      comparisons_.push_back(stars[k]);
    }
  }
  std::ranges::stable_sort(dips, std::greater(), [](const auto& dip) { return dip.first; });
  for (const auto& dip : dips) {
    const auto is_it = [&](const Suspect& other) { return Distance(other.place, dip.second) < fwhm; };
    if (suspects_.size() < kMostSuspects && std::ranges::none_of(suspects_, is_it))
      suspects_.push_back({dip.second});
  }
}

void VariableSearch::Add(const Reduction& frame, const FrameResult& result, const Affine& to_pixels) {
  if (suspects_.empty()) return;
  std::vector<Point> places = comparisons_;
  for (const Suspect& suspect : suspects_) places.push_back(suspect.place);
  const std::vector<Sighting> all = LookInFrame(backend_, subtraction_, frame, result, to_pixels, places);
  // Cloud, wind and focus change every star.
  std::vector<double> shares;
  for (const Sighting& star : std::span(all).first(comparisons_.size())) {
    if (star.whole) shares.push_back(1 + star.flux.value / star.template_flux);
  }
  if (shares.size() < kLeastComparisons) return;
  const double share = Median(shares), scatter = RobustSigma(shares, share);

  for (std::size_t k = 0; k < suspects_.size(); ++k) {
    Suspect& suspect = suspects_[k];
    const Sighting& seen = all[comparisons_.size() + k];
    const Flux change{(seen.template_flux + seen.flux.value) / share - seen.template_flux,
                      std::hypot(seen.flux.error, scatter * seen.template_flux) / share};
    const bool is_a_neighbours =
        change.snr() > threshold_ && !(Distance(seen.peak, suspect.place) < subtraction_.match.fwhm() / 2);
    if (!seen.whole || is_a_neighbours) continue;
    suspect.changes.push_back(change);
    if (!(std::abs(change.snr()) > std::max(std::abs(suspect.strongest), threshold_))) continue;
    suspect.strongest = change.snr(), suspect.template_flux = seen.template_flux;
    suspect.cutouts = CutOutOfFrame(backend_, subtraction_, frame, result, to_pixels, {&suspect.place, 1})[0];
  }
}

std::optional<Candidate> VariableSearch::CandidateOf(const Suspect& suspect) const {
  const auto shows = [&](Flux change) {
    return change.snr() * std::copysign(1, suspect.strongest) > threshold_;
  };
  const auto both_show = [&](Flux one, Flux next) { return shows(one) && shows(next); };
  if (std::ranges::adjacent_find(suspect.changes, both_show) == suspect.changes.end()) return std::nullopt;
  std::vector<Flux> changed;
  std::ranges::copy_if(suspect.changes, std::back_inserter(changed), shows);
  const Flux flux = MeanOf(changed);
  // What has the same change in all frames is for the stack's rules to judge.
  const auto differs = [&](Flux change) {
    return std::abs(change.value - flux.value) > threshold_ * change.error;
  };
  if (std::ranges::count_if(suspect.changes, differs) < 2) return std::nullopt;
  return Candidate{.position = suspect.place,
                   .flux = flux,
                   .template_flux = suspect.template_flux,
                   .only_in_frames = true,
                   .frames = static_cast<int>(changed.size()),
                   .cutouts = suspect.cutouts};
}

std::vector<Candidate> VariableSearch::Found(std::span<const Candidate> of_stack) const {
  const double fwhm = subtraction_.match.fwhm();
  std::vector<Candidate> all, found;
  std::vector<double> means;  // over all frames, as a stack that rejects nothing would have it
  for (const Suspect& suspect : suspects_) {
    const std::optional<Candidate> candidate = CandidateOf(suspect);
    if (!candidate) continue;
    all.push_back(*candidate);
    means.push_back(candidate->flux.value * candidate->frames / static_cast<double>(suspect.changes.size()));
  }
  for (std::size_t k = 0; k < all.size(); ++k) {
    const auto has_it = [&](const Candidate& other) {
      return other.weed == Weed::kNone && Distance(other.position, all[k].position) < fwhm &&
             other.flux.value / means[k] > 0.9;
    };
    const auto lends_its_wings = [&](const Candidate& other) {
      return Distance(other.position, all[k].position) < 4 * fwhm &&
             std::abs(other.flux.value) > std::abs(all[k].flux.value);
    };
    if (std::ranges::none_of(of_stack, has_it) && std::ranges::none_of(all, lends_its_wings))
      found.push_back(all[k]);
  }
  return found;
}

}  // namespace nightjar::difference
