// What each frame of an observation gave to its stack. A new frame costs the same however many came before.
#pragma once

#include <span>
#include <vector>

#include "pipeline/photometry/forecast.h"
#include "server/observations/observation_host.h"

namespace nightjar::insight {

class Yields {
 public:
  void Update(const ObservationHost& host, const ObservationView& view);

  const photometry::StackYield& stack() const { return stack_; }
  // The latest frames that say something about the sky: not those that wait, or that the user excluded.
  std::span<const photometry::FrameYield> recent() const { return recent_; }
  Lineup lineup() const { return {checksums_.size() - 1, checksums_.back()}; }
  // Whether frames have only been added to a stack of that lineup, and none has left it or joined out of
  // turn.
  bool Continues(Lineup earlier) const {
    return earlier.frames < checksums_.size() && checksums_[earlier.frames] == earlier.checksum;
  }

 private:
  std::uint64_t generation_ = 0;
  std::size_t seen_ = 0;                        // frames
  std::vector<std::uint64_t> checksums_ = {0};  // of the lineup, by its number of frames
  std::vector<photometry::FrameYield> recent_;
  photometry::StackYield stack_;
};

}  // namespace nightjar::insight
