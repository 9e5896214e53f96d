#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/registry/calibration_needs.h"
#include "server/registry/registry.h"

namespace nightjar {

// Removes the calibration frames that CalibrationNeeds lets go. It looks at a detector again only when that
// has changed or more of its frames have aged, and reads each header once. For the housekeeper's thread.
class CalibrationRetention {
 public:
  CalibrationRetention(Storage& storage, Registry& registry) : storage_(storage), registry_(registry) {}

  // Frames received before `oldest` are old.
  absl::Status Apply(absl::Time oldest, const Abandoned& abandoned);

 private:
  struct Headers {
    std::vector<FrameInfo> frames;
    std::size_t frames_read = 0;  // with those that could not be
    std::vector<UsedMaster> masters;
    std::uint64_t finish_revision = 0;  // of the products that were made with `masters`
  };
  struct LastLook {
    std::uint64_t changes = 0, revisions = 0;
    absl::Time next_to_age = absl::InfinitePast();
    Clock::time_point rest_until;
    std::map<std::string, Headers> observations;
  };

  absl::Status Look(const Registry::IdleDetector& detector, absl::Time oldest, const Abandoned& abandoned,
                    LastLook& last);
  absl::Status ReadHeaders(const ObservationHistory& history, const Abandoned& abandoned, Headers& headers);

  Storage& storage_;
  Registry& registry_;
  std::map<std::weak_ptr<Calibrations>, LastLook, std::owner_less<>> looks_;
};

}  // namespace nightjar
