// Reads the frames that a sweep will soon want on other threads, so that the device does not wait for the
// disk.
#pragma once

#include <future>
#include <map>
#include <memory>
#include <string>

#include "pipeline/frame/frame.h"

namespace nightjar {

// For one thread. Its destructor waits for the reads that are under way.
class ReadAhead {
 public:
  using Loaded = absl::StatusOr<std::shared_ptr<const RawFrame>>;

  // How many frames of this size to ask for beyond the one in hand.
  static std::size_t Depth(std::size_t pixels);

  // Does nothing for a frame that is in memory, or has been asked for.
  void Start(const StoredFrame& frame);
  // The same as `frame.load()`.
  Loaded Take(const StoredFrame& frame);

 private:
  std::map<std::string, std::future<Loaded>> reads_;  // by id
};

}  // namespace nightjar
