// What `watch` says of several daemons as a whole: which are down, and which detectors are split.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "client/cli/daemons/daemons.h"
#include "client/cli/daemons/detector_table.h"

namespace nightjar::cli {

// Any thread may call it. A `daemon` is an index into `daemons`.
class CameraView {
 public:
  CameraView(const Daemons& daemons, bool json);

  void OnObservation(std::size_t daemon, const v1::Observation& observation);
  void OnRemoved(std::size_t daemon, const std::string& observation_id);
  // The daemon has given its present state, at first or after an outage.
  void OnCaughtUp(std::size_t daemon);
  void OnDown(std::size_t daemon, const absl::Status& cause);

 private:
  enum class State { kUnheard, kUp, kDown };
  struct Daemon {
    std::string address;
    State state = State::kUnheard;
    // Ids. What it had before an outage still counts towards a split, until it is back without it.
    std::set<std::string> observations, from_before_outage;
  };

  void Enter(Daemon& daemon, State state);

  const bool json_;
  std::mutex mutex_;
  std::vector<Daemon> daemons_;
  DetectorTable table_;
  std::set<Split> announced_;
};

}  // namespace nightjar::cli
