#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/registry/calibration_needs.h"
#include "server/registry/registry.h"

namespace nightjar {

// Removes the calibration frames that CalibrationNeeds lets go. It looks at a detector again only when that
// has changed or more of its frames have aged. For the housekeeper's thread.
class CalibrationRetention {
 public:
  CalibrationRetention(Storage& storage, Registry& registry) : storage_(storage), registry_(registry) {}

  // Frames received before `oldest` are old.
  absl::Status Apply(absl::Time oldest, const Abandoned& abandoned);
  // Of the old frames that Apply has yet to look at. Most will go once their detector is idle, and no
  // observation should go in their stead. Those of a detector that has not been idle for a day do not count.
  std::uint64_t BytesAwaitingLook(absl::Time oldest);
  // One of its observations has gone, so the frames that were kept for that await a look again.
  void NoteRemoval(const std::string& workspace, const std::string& detector);

 private:
  using DetectorKey = std::pair<std::string, std::string>;  // its workspace and name
  struct Backlog {
    absl::Time from = absl::InfinitePast();  // what could go of the earlier frames has gone
    std::optional<Clock::time_point> since;
  };
  struct LastLook {
    std::uint64_t changes = 0, revisions = 0;
    absl::Time next_to_age = absl::InfinitePast();
    Clock::time_point rest_until;
  };

  absl::Status Look(const Registry::IdleDetector& detector, absl::Time oldest, const Abandoned& abandoned,
                    LastLook& last);
  absl::Status KeepForObservations(const std::vector<std::string>& ids, const Abandoned& abandoned,
                                   CalibrationNeeds& needs);
  absl::Status KeepForFrames(const ObservationHistory& history, bool only_ends, CalibrationNeeds& needs);
  // Reads them, and marks those that are damaged.
  absl::StatusOr<bool> AreReplacementsSound(const std::vector<CalibrationNeeds::Removal>& removals);

  Storage& storage_;
  Registry& registry_;
  std::map<std::weak_ptr<Calibrations>, LastLook, std::owner_less<>> looks_;
  std::map<DetectorKey, Backlog> backlogs_;
};

}  // namespace nightjar
