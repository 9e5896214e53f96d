#include "pipeline/imaging/sighting_log.h"

#include <algorithm>

namespace nightjar {
namespace {

bool IsInStack(std::span<const FrameResult> frames, std::size_t number) {
  return number < frames.size() && frames[number].status == FrameStatus::kStacked && !frames[number].excluded;
}

}  // namespace

bool SightingLog::Track::Lacks(std::size_t number, std::uint64_t generation) const {
  const auto entry = entries.find(number);
  return entry == entries.end() || entry->second.generation < generation;
}

void SightingLog::Follow(const std::map<Search::Subject, Point>& places, std::size_t frames) {
  // Pixels. A target that is marked again elsewhere begins anew, while a candidate may be moving.
  constexpr double kSameTarget = 1;
  std::erase_if(tracks_, [&](const auto& entry) {
    const auto now = places.find(entry.first);
    const Point before = entry.second.place;
    return now == places.end() ||
           (std::holds_alternative<std::string>(entry.first) &&
            std::hypot(now->second.x - before.x, now->second.y - before.y) > kSameTarget);
  });
  for (const auto& [subject, place] : places)
    tracks_.try_emplace(subject, Track{.since = frames}).first->second.place = place;
}

void SightingLog::Look(Backend& backend, const difference::Subtraction& subtraction, Rect bounds,
                       const Reduction& frame, const FrameResult& result, std::size_t number,
                       std::uint64_t generation) {
  const Affine to_pixels = Affine::Shift(-bounds.x, -bounds.y);
  std::vector<Track*> lacking;
  std::vector<Point> places;
  for (auto& [subject, track] : tracks_) {
    if (track.Lacks(number, generation)) lacking.push_back(&track), places.push_back(to_pixels(track.place));
  }
  if (places.empty()) return;
  std::vector<difference::Sighting> seen =
      LookInFrame(backend, subtraction, frame, result, to_pixels, places);
  for (std::size_t k = 0; k < lacking.size(); ++k) {
    seen[k].peak = to_pixels.Inverse()(seen[k].peak);
    lacking[k]->entries[number] = {seen[k], generation};
  }
}

void SightingLog::GiveUp(std::size_t number, std::uint64_t generation) {
  for (auto& [subject, track] : tracks_) track.entries[number].generation = generation;
}

std::size_t SightingLog::FirstLacking(std::span<const FrameResult> frames, std::uint64_t generation) const {
  std::size_t number = 0;
  const auto lacks = [&](const auto& entry) { return entry.second.Lacks(number, generation); };
  while (number < frames.size() && !(IsInStack(frames, number) && std::ranges::any_of(tracks_, lacks)))
    ++number;
  return number;
}

bool SightingLog::HasPast(const Search::Subject& subject, std::span<const FrameResult> frames) const {
  const auto track = tracks_.find(subject);
  if (track == tracks_.end()) return false;
  for (std::size_t number = 0; number < track->second.since; ++number) {
    if (IsInStack(frames, number) && !track->second.entries.contains(number)) return false;
  }
  return true;
}

std::vector<difference::Sighting> SightingLog::Of(const Search::Subject& subject,
                                                  std::span<const FrameResult> frames) const {
  std::vector<difference::Sighting> sightings;
  const auto track = tracks_.find(subject);
  if (track == tracks_.end()) return sightings;
  for (const auto& [number, entry] : track->second.entries) {
    if (IsInStack(frames, number)) sightings.push_back(entry.sighting);
  }
  return sightings;
}

std::vector<Search::CurvePoint> SightingLog::CurveOf(const Search::Subject& subject,
                                                     std::span<const FrameResult> frames) const {
  std::vector<Search::CurvePoint> curve;
  const auto track = tracks_.find(subject);
  if (track == tracks_.end()) return curve;
  for (const auto& [number, entry] : track->second.entries) {
    const difference::Sighting& seen = entry.sighting;
    if (IsInStack(frames, number) && std::isfinite(seen.flux.snr()))
      curve.push_back({frames[number].id, seen.mjd, seen.flux.value, seen.flux.error});
  }
  return curve;
}

}  // namespace nightjar
