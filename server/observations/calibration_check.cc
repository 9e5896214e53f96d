#include "server/observations/calibration_check.h"

#include <algorithm>

#include "pipeline/calibration/master_store.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/sky/neighbours.h"
#include "server/observations/stored_masters.h"

namespace nightjar {
namespace {

// One for each setting that differs, and less than one for the nights between them.
double Mismatch(const FrameInfo& master, const FrameInfo& frame, const Recipe& recipe) {
  if (master.type == FrameType::kTemplate) return 0;  // which is meant to be of another time
  const bool unlit = master.type == FrameType::kBias || master.type == FrameType::kDark;
  const double degrees = std::abs(master.temperature.value_or(NAN) - frame.temperature.value_or(NAN));
  const std::array differs = {master.type == FrameType::kFlat && master.filter != frame.filter,
                              master.type == FrameType::kDark && !HaveSameExposure(master, frame),
                              unlit && degrees > recipe.temperature_tolerance,
                              unlit && master.read_mode != frame.read_mode,
                              unlit && master.gain_setting != frame.gain_setting};
  const double days =
      master.start && frame.start ? absl::ToDoubleHours(*master.start - *frame.start) / 24 : 0;
  const double nights = std::round(std::abs(days));
  return static_cast<double>(std::ranges::count(differs, true)) + nights / (nights + 1);
}

class MastersInUse {
 public:
  MastersInUse(const Engine& engine, const Calibrations& calibrations)
      : groups_(engine.masters().groups()), recipe_(engine.recipe()), sound_(calibrations.SoundFrames()) {
    for (const auto& [id, checksum] : sound_) sound_checksums_.insert(checksum);
  }

  // Notes the frame's masters, and those of their frames in turn.
  void Calibrate(const FrameInfo& frame, std::uint64_t checksum) {
    if (!calibrated_.insert(checksum).second) return;
    CalibrationChoice c = ChooseCalibration(groups_, frame, recipe_);
    if (recipe_.flat_source == FlatSource::kNightSky) c.flat = nullptr;  // the science frames make their own
    std::vector<const CalibrationGroup*> chosen = ChooseSlitCalibration(groups_, frame, recipe_).groups();
    for (const CalibrationGroup* group : c.groups()) chosen.push_back(group);
    for (const CalibrationGroup* group : chosen) {
      if (group && Serve(*group, frame, checksum)) {
        for (const StoredFrame& member : group->frames) Include(*group, member);
      }
    }
  }

  void ServeSkies(const FrameInfo& frame, std::uint64_t checksum) {
    for (const StoredFrame* sky : ChooseOffSourceSky(groups_, frame, recipe_)) {
      const auto holds_it = [&](const CalibrationGroup& group) { return group.Holds(sky); };
      ServeAlone(*std::ranges::find_if(groups_, holds_it), *sky, frame, checksum);
    }
  }

  // `member` serves without the others of its group.
  void ServeAlone(const CalibrationGroup& group, const StoredFrame& member, const FrameInfo& frame,
                  std::uint64_t checksum) {
    Serve(group, frame, checksum);
    Include(group, member);
  }

  bool HasLost(const UsedMaster& old) const {
    if (old.frames.empty()) {
      const auto is_sound = [&](const StoredFrame& frame) { return sound_.contains(frame.id); };
      return std::ranges::none_of(groups_, [&](const CalibrationGroup& group) {
        return IsSourceOf(group, old) && std::ranges::all_of(group.frames, is_sound);
      });
    }
    if (std::ranges::includes(sound_checksums_, old.frames)) return false;
    return std::ranges::any_of(old.served, [&](std::uint64_t frame) {
      return calibrated_.contains(frame) && std::ranges::none_of(masters_, [&](const auto& entry) {
               const UsedMaster& now = entry.second;
               const bool as_deep = now.frames.size() >= old.frames.size() && (now.combined || !old.combined);
               return now.type == old.type && now.served.contains(frame) && now.mismatch <= old.mismatch &&
                      (as_deep || (now.combined && !now.frames.empty()));
             });
    });
  }

  std::vector<UsedMaster> Take() && {
    std::vector<UsedMaster> used;
    for (auto& [group, master] : masters_) {
      if (!master.frames.empty()) used.push_back(std::move(master));
    }
    return used;
  }

 private:
  // True for the group's first frame to serve.
  bool Serve(const CalibrationGroup& group, const FrameInfo& frame, std::uint64_t checksum) {
    const auto [entry, is_new] = masters_.try_emplace(group.id);
    UsedMaster& master = entry->second;
    if (is_new) master = {group.Name(), group.info().type, group.info().is_master};
    master.mismatch = std::max(master.mismatch, Mismatch(group.info(), frame, recipe_));
    master.served.insert(checksum);
    return is_new;
  }

  void Include(const CalibrationGroup& group, const StoredFrame& member) {
    const auto sound = sound_.find(member.id);
    if (sound == sound_.end()) return;
    masters_[group.id].frames.insert(sound->second);
    if (!IsReadyMade(member.info)) Calibrate(member.info, sound->second);
  }

  const CalibrationGroups& groups_;
  const Recipe& recipe_;
  const std::map<std::string, std::uint64_t> sound_;
  std::set<std::uint64_t> sound_checksums_, calibrated_;
  std::map<int, UsedMaster> masters_;  // by group
};

}  // namespace

CalibrationCheck CheckCalibration(const Engine& engine, const Finished& finished,
                                  const ObservationHistory& history, const Calibrations& calibrations,
                                  const std::vector<UsedMaster>& earlier) {
  MastersInUse masters(engine, calibrations);
  const CalibrationGroups& groups = engine.masters().groups();
  const auto subtracted = std::ranges::find(
      groups, finished.template_id, [](const CalibrationGroup& one) { return one.frames.front().id; });
  for (std::size_t k = 0; k < engine.stored().size(); ++k) {
    const StoredFrame& frame = engine.stored()[k];
    const auto kept = history.FindFrame(frame.id);
    if (!kept.ok() || engine.frames()[k].excluded) continue;
    const std::uint64_t checksum = (*kept)->record.AwaitChecksum();
    masters.Calibrate(frame.info, checksum);
    if (UsesNeighbours(engine.recipe())) masters.ServeSkies(frame.info, checksum);
    if (subtracted != groups.end())
      masters.ServeAlone(*subtracted, subtracted->frames.front(), frame.info, checksum);
  }
  std::vector<std::string> losses;
  for (const UsedMaster& old : earlier) {
    if (masters.HasLost(old)) losses.push_back(fmt::format("the {} is missing or damaged", old.name));
  }
  return {std::move(masters).Take(), std::move(losses)};
}

}  // namespace nightjar
