#include "server/registry/calibration_retention.h"

#include <future>

#include "pipeline/base/status.h"
#include "server/observations/stored_masters.h"

namespace nightjar {
namespace {

// A detector rests for this many times as long as the last look at it took, which bounds their share of a
// core.
constexpr int kRestsInLook = 20;
constexpr auto kRestAfterFailure = std::chrono::minutes(10);
// A detector that is never idle frees nothing, and must not let the folder grow for ever.
constexpr auto kLongestWait = std::chrono::hours(24);

absl::StatusOr<std::vector<Calibrations::Judged>> JudgedFrames(const Registry::IdleDetector& detector) {
  using Task = std::packaged_task<absl::StatusOr<std::vector<Calibrations::Judged>>()>;
  const auto task = std::make_shared<Task>([&] { return detector.calibrations->JudgedFrames(); });
  auto frames = task->get_future();
  // In the frames' own queue, so that it comes after any of them that are still waiting.
  detector.calibrations->worker().PostFrame({.detector = detector.name, .run = [task] { (*task)(); }});
  return frames.get();
}

}  // namespace

absl::Status CalibrationRetention::Apply(absl::Time oldest, const Abandoned& abandoned) {
  // With the spool off, a library could not be rebuilt from the frames that remain.
  if (storage_.mode() == SpoolMode::kOff) return absl::OkStatus();
  std::erase_if(looks_, [](const auto& entry) { return entry.first.expired(); });
  absl::Status outcome;
  for (const Registry::IdleDetector& detector : registry_.IdleDetectorsWithCalibrationsBefore(oldest)) {
    LastLook& last = looks_[detector.calibrations];
    const Clock::time_point began = Clock::now();
    // Finishing again may free the masters that the earlier product named.
    const bool same = last.changes == detector.changes && last.revisions == detector.revisions &&
                      oldest <= last.next_to_age;
    if (same) backlogs_[{detector.workspace, detector.name}] = {oldest};
    if (same || began < last.rest_until) continue;
    const absl::Status looked = Look(detector, oldest, abandoned, last);
    if (absl::IsAborted(looked)) continue;
    backlogs_[{detector.workspace, detector.name}] = {oldest};
    last.rest_until =
        Clock::now() + (looked.ok() ? kRestsInLook * (Clock::now() - began) : kRestAfterFailure);
    if (looked.ok()) last.changes = detector.changes, last.revisions = detector.revisions;
    outcome.Update(looked);
  }
  return outcome;
}

std::uint64_t CalibrationRetention::BytesAwaitingLook(absl::Time oldest) {
  if (storage_.mode() == SpoolMode::kOff) return 0;
  std::vector<FrameRecord> frames;
  const auto read = [&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(frames, index.CalibrationsBefore(oldest));
    return absl::OkStatus();
  };
  storage_.Read(read).IgnoreError();  // which reports a damaged index
  const Clock::time_point now = Clock::now();
  std::uint64_t bytes = 0;
  for (const FrameRecord& frame : frames) {
    Backlog& backlog = backlogs_[{frame.workspace, frame.detector}];
    if (frame.received < backlog.from) continue;
    if (!backlog.since) backlog.since = now;
    if (now - *backlog.since < kLongestWait) bytes += frame.size;
  }
  return bytes;
}

void CalibrationRetention::NoteRemoval(const std::string& workspace, const std::string& detector) {
  if (const auto backlog = backlogs_.find({workspace, detector}); backlog != backlogs_.end())
    backlog->second.from = absl::InfinitePast();
}

absl::Status CalibrationRetention::Look(const Registry::IdleDetector& detector, absl::Time oldest,
                                        const Abandoned& abandoned, LastLook& last) {
  std::vector<CalibrationNeeds::Removal> removals;
  for (bool sound = false; !sound;) {
    NIGHTJAR_RETURN_IF_ERROR(CheckWanted(abandoned));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto frames, JudgedFrames(detector));
    CalibrationNeeds needs(frames, oldest);
    NIGHTJAR_RETURN_IF_ERROR(KeepForObservations(detector.observations, abandoned, needs));
    last.next_to_age = needs.next_to_age();
    removals = needs.Removals();
    NIGHTJAR_ASSIGN_OR_RETURN(sound, AreReplacementsSound(removals));
  }

  std::vector<std::shared_ptr<KeptFrame>> unneeded;
  for (const auto& removal : removals)
    unneeded.insert(unneeded.end(), removal.frames.begin(), removal.frames.end());
  if (unneeded.empty()) return absl::OkStatus();
  std::optional<std::future<absl::Status>> removed =
      registry_.RemoveIfUnchanged(detector, std::move(unneeded));
  if (!removed) return absl::AbortedError("the detector has changed meanwhile");
  for (const auto& removal : removals) {
    Log(LogLevel::kInfo, removal.frames.front()->record.log_fields(), "{} is removed by retention",
        removal.description);
  }
  return removed->get();
}

absl::Status CalibrationRetention::KeepForObservations(const std::vector<std::string>& ids,
                                                       const Abandoned& abandoned, CalibrationNeeds& needs) {
  std::vector<UsedMaster> named;
  // The oldest come first, and often save every candidate, so that the rest need not be loaded.
  for (auto id = ids.begin(); id != ids.end() && needs.has_candidates(); ++id) {
    NIGHTJAR_RETURN_IF_ERROR(CheckWanted(abandoned));
    const auto observation = registry_.Find(*id);
    if (absl::IsNotFound(observation.status())) continue;
    NIGHTJAR_RETURN_IF_ERROR(observation.status());
    const FinishRecord finish = (*observation)->history().finish().value_or(FinishRecord());
    // The recorded masters speak for every frame in the products. Those at the ends tell of masters since.
    const bool all_recorded = finish.masters && finish.stacked.size() == (*observation)->View().frames;
    NIGHTJAR_RETURN_IF_ERROR(KeepForFrames((*observation)->history(), all_recorded, needs));
    for (UsedMaster& master : StoredMasters(storage_, finish)) {
      if (master.frames.empty()) {
        named.push_back(std::move(master));
      } else {
        needs.KeepUsed(master);
      }
    }
  }
  for (const UsedMaster& master : named) needs.KeepUsed(master);
  return absl::OkStatus();
}

absl::Status CalibrationRetention::KeepForFrames(const ObservationHistory& history, bool only_ends,
                                                 CalibrationNeeds& needs) {
  const std::vector<std::shared_ptr<KeptFrame>> frames = history.KeptFrames();
  const std::optional<Recipe> recipe = history.recipe();
  bool any = frames.empty();
  for (std::size_t k = 0; recipe && k < frames.size(); ++k) {
    if (only_ends && any && k + 1 < frames.size()) continue;
    if (const absl::StatusOr<FrameInfo> info = storage_.Describe(*frames[k]); info.ok())
      needs.KeepFor(*info, *recipe), any = true;
  }
  if (any) return absl::OkStatus();
  return absl::DataLossError(fmt::format(
      "no frame of observation {} can be read, so its detector keeps every calibration", history.id()));
}

absl::StatusOr<bool> CalibrationRetention::AreReplacementsSound(
    const std::vector<CalibrationNeeds::Removal>& removals) {
  std::set<std::shared_ptr<KeptFrame>> frames;
  for (const auto& removal : removals)
    frames.insert(removal.replacements.begin(), removal.replacements.end());
  bool sound = true;
  for (const auto& frame : frames) {
    const absl::Status read = storage_.Submitted(*frame).status();
    if (!absl::IsDataLoss(read)) NIGHTJAR_RETURN_IF_ERROR(read);
    sound &= read.ok();
  }
  return sound;
}

}  // namespace nightjar
