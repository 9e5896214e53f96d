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
  // Grows when an earlier frame has joined or left the stack.
  unsigned edition() const { return edition_; }

 private:
  std::uint64_t generation_ = 0;
  unsigned edition_ = 0;
  std::vector<bool> stacked_;  // by arrival
  std::vector<photometry::FrameYield> recent_;
  photometry::StackYield stack_;
};

}  // namespace nightjar::insight
