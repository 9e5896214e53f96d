#include "pipeline/difference/strays.h"

#include <algorithm>

#include "pipeline/difference/planes.h"
#include "pipeline/difference/track.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

// Of each frame, the brightest.
constexpr std::size_t kMostStrays = 40;

// The stars that are as wide as the others, and of which the stack has under half as much as of those.
std::vector<Star> StarsThatStackLacks(Backend& backend, const Plane<float>& stack,
                                      const std::vector<Star>& stars, const std::vector<Point>& places) {
  Patches<float> patches = Cutter(backend, places, 1).Cut(stack);
  std::vector<double> shares, sizes;
  for (std::size_t k = 0; k < stars.size(); ++k) {
    double sum = 0;
    for (int pixel = 0; pixel < 9; ++pixel) sum += patches[k](pixel % 3 - 1, pixel / 3 - 1);
    shares.push_back(sum / stars[k].height), sizes.push_back(stars[k].variance);
  }
  const double share = Median(shares), size = Quantile(sizes, 0.35);
  std::vector<Star> lacked;
  for (std::size_t k = 0; k < stars.size() && lacked.size() < kMostStrays; ++k) {
    if (shares[k] < 0.5 * share && sizes[k] > 0.6 * size && sizes[k] < 2.5 * size) lacked.push_back(stars[k]);
  }
  return lacked;
}

bool AreOfOneObject(const Match& match, double hours, const Candidate& first, const Candidate& other) {
  const double apart = Distance(other.position, first.position),
               speed = std::hypot(first.motion.x, first.motion.y);
  if (std::isnan(speed)) return first.only_in_frames && apart < 2 * match.fwhm();
  if (apart > speed * hours + 3 * match.fwhm() ||
      DistanceFromLine(other.position, first.position, first.motion) > 2 * match.fwhm())
    return false;
  // A piece of the track may have too few frames near it to show the motion by itself.
  return std::isnan(other.motion.x) ? other.flux.value > 0 && other.flux.value < first.flux.value
                                    : Distance(other.motion, first.motion) < 0.3 * speed;
}

}  // namespace

void StraySearch::Add(const Reduction& frame, const FrameResult& result, const Affine& to_pixels) {
  std::vector<Stray>& strays = frames_.emplace_back();
  const std::vector<Star> stars =
      FindManyStars(backend_, frame.sky_free, frame.planes.flags, nullptr, frame.noise,
                    frame.detector.shot_variance / frame.detector.exposure, 6 * frame.noise)
          .stars;
  if (stars.empty()) return;
  const Registration& placed = result.registration;
  const auto places_of = [&](const std::vector<Star>& some) {
    std::vector<Point> places;
    for (const Star& star : some)
      places.push_back(to_pixels(
          placed.to_stack(placed.distortion ? (*placed.distortion)(star.position) : star.position)));
    return places;
  };
  const std::vector<Star> lacked =
      StarsThatStackLacks(backend_, subtraction_.science.planes.science, stars, places_of(stars));
  const std::vector<Point> places = places_of(lacked);
  const std::vector<Sighting> sightings =
      LookInFrame(backend_, subtraction_, frame, result, to_pixels, places);
  const std::vector<Cutouts> cutouts =
      CutOutOfFrame(backend_, subtraction_, frame, result, to_pixels, places);
  if (lacked.empty()) return;
  std::vector<Point> on_detector;
  for (const Star& star : lacked) on_detector.push_back(star.position);
  Patches<Flags> flags = Cutter(backend_, on_detector, 0).Cut(frame.planes.flags);
  for (std::size_t k = 0; k < lacked.size(); ++k) {
    const Flux flux = sightings[k].flux;
    if (!(flux.snr() > recipe_.candidate_sigma) || (flags[k](0, 0) & flag::kPersistence) != 0) continue;
    strays.push_back({{sightings[k].mjd, flux, places[k], PeakErrorOf(subtraction_.match, flux), flux},
                      lacked[k].position,
                      cutouts[k]});
  }
}

// A frame or two may miss it, as where it passes a star.
StraySearch::Chain StraySearch::Extended(Chain chain, std::size_t second_in) {
  std::vector<Sighting> seen = {chain[0]->sighting, chain[1]->sighting};
  for (std::size_t k = second_in + 1, missed = 0; k < frames_.size() && missed < (chain.size() > 2 ? 3 : 1);
       ++k) {
    const Track track(seen);
    const auto next = std::ranges::find_if(
        frames_[k], [&](const Stray& stray) { return !stray.taken && track.SigmasOff(stray.sighting) < 4; });
    missed = next == frames_[k].end() ? missed + 1 : 0;
    if (missed == 0) chain.push_back(&*next), seen.push_back(next->sighting);
  }
  return chain;
}

// Two strays in one place are no accident. Three in a line can be, among many.
bool StraySearch::IsBeyondChance(const Chain& chain, std::size_t first_in) const {
  const double fwhm = subtraction_.match.fwhm();
  if (Distance(chain[0]->sighting.peak, chain[1]->sighting.peak) < 0.4 * fwhm) return true;
  if (chain.size() < 3) return false;
  const auto [faintest, brightest] = std::minmax(
      {chain[0]->sighting.flux.value, chain[1]->sighting.flux.value, chain[2]->sighting.flux.value});
  const auto triples = static_cast<double>(frames_[first_in].size() * frames_[first_in + 1].size() *
                                           frames_[first_in + 2].size() * frames_.size());
  const double accidents = triples * fwhm * fwhm / static_cast<double>(subtraction_.score.size.area());
  return brightest < 2 * faintest && chain.size() >= (accidents < 0.01 ? 3 : 4);
}

// What keeps its place on the detector while the sky moves is a blemish.
void StraySearch::SetBlemishesAside() {
  std::vector<Stray*> all;
  for (std::vector<Stray>& frame : frames_) {
    for (Stray& stray : frame) all.push_back(&stray);
  }
  std::ranges::sort(all, {}, [](const Stray* stray) { return stray->on_detector.x; });
  for (auto own = all.begin(); own != all.end(); ++own) {
    for (auto other = own + 1; other != all.end() && (*other)->on_detector.x < (*own)->on_detector.x + 1;
         ++other) {
      if (std::abs((*other)->on_detector.y - (*own)->on_detector.y) < 1 &&
          Distance((*other)->sighting.peak, (*own)->sighting.peak) > subtraction_.match.fwhm())
        (*own)->taken = (*other)->taken = true;
    }
  }
}

std::vector<Candidate> StraySearch::Link() {
  SetBlemishesAside();
  std::vector<Candidate> found;
  for (std::size_t k = 0; k + 1 < frames_.size(); ++k) {
    for (std::size_t pair = 0; pair < frames_[k].size() * frames_[k + 1].size(); ++pair) {
      Stray &first = frames_[k][pair / frames_[k + 1].size()],
            &second = frames_[k + 1][pair % frames_[k + 1].size()];
      if (first.taken || second.taken) continue;
      const Chain chain = Extended({&first, &second}, k + 1);
      if (!IsBeyondChance(chain, k)) continue;
      std::vector<Sighting> seen;
      for (Stray* stray : chain) stray->taken = true, seen.push_back(stray->sighting);
      const Track track(seen);
      const Stray& middle = *chain[chain.size() / 2];
      const bool moves = chain.size() > 2 && track.Moves(subtraction_.match);
      found.push_back({.position = moves ? middle.sighting.peak : track.middle(),
                       .flux = track.flux(),
                       .template_flux = NAN,
                       .moving = moves,
                       .only_in_frames = true,
                       .frames = static_cast<int>(chain.size()),
                       .motion = moves ? track.motion() : Point{NAN, NAN},
                       .cutouts = middle.cutouts});
    }
  }
  return found;
}

void JoinCandidates(const Match& match, double hours, std::vector<Candidate> strays,
                    std::vector<Candidate>& candidates) {
  const auto significance = [](const Candidate& one) { return std::abs(one.flux.snr()); };
  std::ranges::move(strays, std::back_inserter(candidates));
  std::ranges::stable_sort(candidates, std::greater(), significance);
  for (const Candidate& first : candidates) {
    if (first.weed != Weed::kNone || !(first.moving || first.only_in_frames)) continue;
    for (Candidate& other : candidates) {
      if (&other != &first && AreOfOneObject(match, hours, first, other)) other.weed = Weed::kDuplicate;
    }
  }
}

}  // namespace nightjar::difference
