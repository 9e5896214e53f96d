// The daemon's observations, for those who look at them: the page, insight and the RPCs. No gRPC here.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/observations/loose_log.h"
#include "server/observations/observation_host.h"
#include "server/storage/records.h"
#include "server/views/observation_query.h"

namespace nightjar {

// Any thread may call these.
class Observatory {
 public:
  virtual ~Observatory() = default;

  // Oldest first. A finished observation stays in the index until Find loads it, so choose by outline.
  virtual std::vector<ObservationOutline> Outlines() const = 0;
  virtual absl::StatusOr<std::shared_ptr<ObservationHost>> Find(const std::string& id) const = 0;
  // As ObservationHost::NoteWatched, if there is such an observation.
  void NoteWatched(const std::string& id) const {
    if (const auto observation = Find(id); observation.ok()) (*observation)->NoteWatched();
  }
  // InvalidArgument for a night that is no date. It looks at every observation, so no frame should cause it.
  virtual absl::StatusOr<FoundObservations> Search(const ObservationQuery& query) const = 0;
  // The calibration frames, and the files that were refused.
  virtual const LooseLog& loose() const = 0;
  // What is wrong with the daemon itself, in plain words: a full disk, a failed device.
  virtual std::vector<std::string> Problems() const = 0;

  // Returns the count of changes to anything above, as soon as it differs from `seen`, or after `timeout`,
  // or when the daemon is stopping.
  virtual std::uint64_t WaitForChange(std::uint64_t seen, std::chrono::milliseconds timeout) const = 0;
  // As ChangeFeed::ChangedAfter, for a count that WaitForChange gave.
  virtual std::optional<std::vector<std::string>> ChangedAfter(std::uint64_t seen) const = 0;
  virtual bool stopping() const = 0;

  // These remove frames and products for good. The first refuses an observation that is not finished, unless
  // `even_if_open`, and leaves the calibrations. The second refuses the shared workspace.
  virtual absl::Status DeleteObservation(const std::string& id, bool even_if_open) = 0;
  virtual absl::Status DeleteWorkspace(const std::string& workspace) = 0;

  // Counts a watcher until the result is dropped. ResourceExhausted past the limit.
  virtual absl::StatusOr<std::shared_ptr<void>> AdmitWatcher() = 0;
};

}  // namespace nightjar
