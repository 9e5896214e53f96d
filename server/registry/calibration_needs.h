// Which of a detector's calibration frames can go. Headers alone decide, by the library's own rules.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "pipeline/calibration/matching.h"
#include "server/observations/calibrations.h"

namespace nightjar {

// A master's frames stay or go together. They go when all are old, a later master has replaced theirs, and
// nothing that stays needs it. That changes neither the other groups nor the choice among them.
class CalibrationNeeds {
 public:
  struct Removal {
    std::string description;  // for the log
    std::vector<std::shared_ptr<KeptFrame>> frames, replacements;
  };

  // `frames` are in order of arrival. Those received before `oldest` are old.
  CalibrationNeeds(const std::vector<Calibrations::Judged>& frames, absl::Time oldest);

  // Whether anything that the calls below could save is still to go.
  bool has_candidates() const { return !replacements_.empty(); }
  // Keeps what calibrates a science frame.
  void KeepFor(const FrameInfo& frame, const Recipe& recipe);
  // Keeps a master that a stored product was made with. One that is known only by name comes after all other
  // calls.
  void KeepUsed(const UsedMaster& master);

  std::vector<Removal> Removals() const;
  // The next value of `oldest` after which more frames could go.
  absl::Time next_to_age() const { return next_to_age_; }

 private:
  void FindReplaced(const std::vector<absl::Time>& last_received, absl::Time oldest);
  void Keep(const CalibrationGroup* group, const Recipe& recipe);
  void Keep(const CalibrationChoice& choice, const Recipe& recipe);

  CalibrationGroups groups_;
  std::vector<std::vector<std::shared_ptr<KeptFrame>>> frames_;   // by group
  std::multimap<std::uint64_t, std::size_t> groups_by_checksum_;  // of each of their frames
  std::vector<Removal> unused_;                                   // old frames that are in no master
  std::map<int, const CalibrationGroup*> replacements_;           // of the groups that are still to go
  std::set<std::tuple<int, double, FlatSource>> followed_;        // groups whose own needs are kept
  absl::Time next_to_age_ = absl::InfiniteFuture();
};

}  // namespace nightjar
