#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "server/base/channel.h"
#include "server/registry/calibration_retention.h"
#include "server/registry/registry.h"

namespace nightjar {

struct Retention {
  double seconds = 0;  // 0 means no limit, in this and the next
  std::uint64_t bytes = 0;
  double grace_seconds = 0;  // after finishing, or the daemon's start, for the stack to be fetched
};

// A thread that finishes the observations that have gone quiet, removes what retention no longer keeps,
// looks whether a full disk has room again, and checks the index once.
class Housekeeper {
 public:
  Housekeeper(Context& context, Registry& registry, Retention retention);
  ~Housekeeper();

 private:
  // The last finishing of an observation, where it was refused because something is missing.
  struct Refused {
    ObservationHistory::Mark mark;
    Clock::time_point time;
    absl::Status cause;
  };

  void FinishQuietObservations();
  void Finish(const std::shared_ptr<HostedObservation>& observation);
  void ApplyRetention();
  // Those that are older than `oldest`, and more while the folder is too large.
  void RemoveObservations(const std::vector<Registry::Standing>& standings, absl::Time oldest,
                          absl::Time now);
  // Calibration frames that came earlier go with the observations, if nothing needs them.
  absl::Time OldestCalibration(absl::Time oldest, absl::Time now) const;
  std::uint64_t BytesOfBatches(const std::vector<Registry::Standing>& standings) const;
  bool IsTooLarge(std::uint64_t uncounted_bytes) const;
  void MeasureFilesEvery(std::chrono::seconds interval);

  Context& context_;
  Registry& registry_;
  const Retention retention_;
  CalibrationRetention calibrations_{*context_.storage, registry_};
  const absl::Time started_ = absl::Now();
  const Clock::time_point started_steady_ = Clock::now();
  std::map<std::weak_ptr<HostedObservation>, Refused, std::owner_less<>> refused_;
  std::optional<Clock::time_point> measured_;
  absl::Time crowded_out_ = absl::InfinitePast();  // the last frame of the latest observation to go for room
  bool checked_index_ = false, said_too_large_ = false;
  std::atomic<bool> stopping_ = false;
  Channel<int> alarm_;  // only ever closed
  std::thread thread_;
};

}  // namespace nightjar
