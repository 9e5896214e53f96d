#include "pipeline/difference/variables.h"

#include <algorithm>

#include "pipeline/difference/matched_filter.h"
#include "pipeline/difference/planes.h"
#include "pipeline/difference/track.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

constexpr std::size_t kMostSuspects = 40, kMostNeighbours = 8, kLeastNeighbouringStars = 4;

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

// The nearest of `stars` that have light of their own.
std::vector<Point> NeighboursOf(Point place, std::span<const Point> stars, double fwhm) {
  std::vector<Point> near;
  std::ranges::copy_if(stars, std::back_inserter(near),
                       [&](Point star) { return Distance(star, place) > 3 * fwhm; });
  std::ranges::stable_sort(near, {}, [&](Point star) { return Distance(star, place); });
  near.resize(std::min(near.size(), kMostNeighbours));
  return near;
}

// Whether one blemish could have made a change that shows at those pixels of the detector. It cannot if they
// are too far apart, or if the star is also unchanged at one of them.
bool MayBeBlemish(std::span<const Point> changed, std::span<const Point> unchanged, double fwhm) {
  return std::ranges::none_of(changed, [&](Point own) {
    return std::ranges::any_of(changed, [&](Point other) { return Distance(own, other) > 2 * fwhm; }) ||
           std::ranges::any_of(unchanged, [&](Point other) { return Distance(own, other) < 0.1 * fwhm; });
  });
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
    if (const double dip = DipOf(weights[k]); dip * frames > (k < paired ? 1.3 : 0.3))
      dips.emplace_back(dip, stars[k]);
  }
  std::ranges::stable_sort(dips, std::greater(), [](const auto& dip) { return dip.first; });
  for (const auto& dip : dips) {
    const auto is_it = [&](const Suspect& other) { return Distance(other.place, dip.second) < fwhm; };
    if (suspects_.size() < kMostSuspects && std::ranges::none_of(suspects_, is_it))
      suspects_.push_back({dip.second, NeighboursOf(dip.second, std::span(stars).first(paired), fwhm)});
  }
}

// Rejection tolerates a smaller share, which dust and the seeing can make too.
bool VariableSearch::IsClear(Flux change, double template_flux) const {
  constexpr double kLeastShare = 0.35;
  return std::abs(change.snr()) > threshold_ && std::abs(change.value) > kLeastShare * template_flux;
}

// Cloud, wind and focus change the stars around it too, of which one may be a variable itself.
VariableSearch::Look VariableSearch::BesideNeighbours(const Sighting& own,
                                                      std::span<const Sighting> neighbours) const {
  std::vector<double> shares;
  for (const Sighting& star : neighbours) {
    if (star.whole && star.template_flux > 0) shares.push_back(1 + star.flux.value / star.template_flux);
  }
  if (shares.size() < kLeastNeighbouringStars) return {};
  std::ranges::sort(shares);
  const double flux = own.template_flux + own.flux.value, typical = Median(shares);
  const double nearest = own.flux.value > 0 ? shares[shares.size() - 2] : shares[1];
  const Flux change{flux / typical - own.template_flux, own.flux.error / typical},
      least{flux / nearest - own.template_flux, own.flux.error / nearest};
  // A star cannot lose more than it had, and a neighbour's light or a bad pixel lies off its centre.
  const bool is_the_stars = flux > -3 * own.flux.error && own.off_centre < subtraction_.match.fwhm() / 5;
  return {.change = change,
          .changed = is_the_stars && nearest > 0 && least.value * own.flux.value > 0 &&
                     IsClear(least, own.template_flux)};
}

void VariableSearch::Add(const Reduction& frame, const FrameResult& result, const Affine& to_pixels) {
  const auto look_at = [&](std::span<const Point> places) {
    return LookInFrame(backend_, subtraction_, frame, result, to_pixels, places);
  };
  std::vector<Point> places;
  for (const Suspect& suspect : suspects_) places.push_back(suspect.place);
  const std::vector<Sighting> all = look_at(places);
  for (std::size_t k = 0; k < suspects_.size(); ++k) {
    Suspect& suspect = suspects_[k];
    const Sighting& seen = all[k];
    if (!seen.whole) continue;
    Look look = IsClear(seen.flux, seen.template_flux) ? BesideNeighbours(seen, look_at(suspect.neighbours))
                                                       : Look{seen.flux};
    look.on_detector = OnDetector(frame, result, to_pixels, suspect.place);
    suspect.looks.push_back(look);
    if (!look.changed || std::abs(look.change.snr()) < std::abs(suspect.strongest)) continue;
    suspect.strongest = look.change.snr(), suspect.template_flux = seen.template_flux;
    suspect.cutouts = CutOutOfFrame(backend_, subtraction_, frame, result, to_pixels, {&suspect.place, 1})[0];
  }
}

std::optional<Candidate> VariableSearch::CandidateOf(const Suspect& suspect) const {
  const auto shows = [&](const Look& look) {
    return look.changed && look.change.value * suspect.strongest > 0;
  };
  const auto both_show = [&](const Look& one, const Look& next) { return shows(one) && shows(next); };
  if (std::ranges::adjacent_find(suspect.looks, both_show) == suspect.looks.end()) return std::nullopt;
  std::vector<Flux> changes;
  std::vector<Point> changed, unchanged;  // on the detector
  for (const Look& look : suspect.looks) {
    if (shows(look)) changes.push_back(look.change), changed.push_back(look.on_detector);
  }
  const Flux flux = MeanOf(changes);
  int differing = 0;
  for (const Look& look : suspect.looks) {
    const double apart = std::abs(look.change.value - flux.value);
    differing += apart > threshold_ * look.change.error ? 1 : 0;
    if (apart > 0.7 * std::abs(flux.value) && !shows(look)) unchanged.push_back(look.on_detector);
  }
  // What has the same change in all frames is for the stack's rules to judge.
  if (differing < 2 || MayBeBlemish(changed, unchanged, subtraction_.match.fwhm())) return std::nullopt;
  return Candidate{.position = suspect.place,
                   .flux = flux,
                   .template_flux = suspect.template_flux,
                   .only_in_frames = true,
                   .frames = static_cast<int>(changes.size()),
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
    means.push_back(candidate->flux.value * candidate->frames / static_cast<double>(suspect.looks.size()));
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
