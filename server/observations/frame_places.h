#pragma once

#include <mutex>
#include <string>

#include "pipeline/engine/engine.h"
#include "server/storage/index.h"

namespace nightjar {

// The places of an observation's frames, which define its coordinates, and which of them the index lacks.
// They go there with the observation's next change, so that they cost no commit of their own. Any thread.
class FramePlaces {
 public:
  explicit FramePlaces(std::string observation_id) : observation_id_(std::move(observation_id)) {}

  // Of those that the index has.
  void Restore(Places places);
  // True when these are the observation's first.
  bool Add(const Places& places);
  Places All() const;
  // Within a transaction of the journal's. The first writes only the new ones, which are lost if that fails.
  absl::Status Store(Index& index);
  absl::Status StoreAll(Index& index);

 private:
  const std::string observation_id_;
  mutable std::mutex mutex_;
  Places all_, unstored_;
};

}  // namespace nightjar
