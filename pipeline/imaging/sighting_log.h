// What each single frame shows at the places of the candidates and the targets.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "pipeline/difference/sightings.h"
#include "pipeline/engine/search.h"

namespace nightjar {

// Frames go by their number in order of arrival, and positions are in stack coordinates. A `generation` is
// the engine's: refinement reduces the frames anew, and so outdates their sightings.
class SightingLog {
 public:
  // Forgets all other subjects. `frames` is how many there are by now.
  void Follow(const std::map<Search::Subject, Point>& places, std::size_t frames);

  // Measures the subjects that lack this frame. `bounds` are those of the subtraction. Waits for the device.
  void Look(Backend& backend, const difference::Subtraction& subtraction, Rect bounds, const Reduction& frame,
            const FrameResult& result, std::size_t number, std::uint64_t generation);
  // For a frame that cannot be read again.
  void GiveUp(std::size_t number, std::uint64_t generation);

  // The first stacked frame that some subject lacks, or else the number of the frames.
  std::size_t FirstLacking(std::span<const FrameResult> frames, std::uint64_t generation) const;
  // Whether the frames from before it was followed have been looked at.
  bool HasPast(const Search::Subject& subject, std::span<const FrameResult> frames) const;
  // Of the stacked frames that have been looked at.
  std::vector<difference::Sighting> Of(const Search::Subject& subject,
                                       std::span<const FrameResult> frames) const;
  std::vector<Search::CurvePoint> CurveOf(const Search::Subject& subject,
                                          std::span<const FrameResult> frames) const;

 private:
  struct Entry {
    difference::Sighting sighting;
    std::uint64_t generation = 0;
  };

  struct Track {
    Point place;
    std::size_t since = 0;                 // frames that there were when it began
    std::map<std::size_t, Entry> entries;  // by frame

    bool Lacks(std::size_t number, std::uint64_t generation) const;
  };

  std::map<Search::Subject, Track> tracks_;
};

}  // namespace nightjar
