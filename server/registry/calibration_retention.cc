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
    std::uint64_t revisions = 0;  // finishing again may free the masters that the earlier product named
    for (const auto& observation : detector.observations) revisions += observation->revision();
    const Clock::time_point began = Clock::now();
    const bool same =
        last.changes == detector.changes && last.revisions == revisions && oldest <= last.next_to_age;
    if (same || began < last.rest_until) continue;
    const absl::Status looked = Look(detector, oldest, abandoned, last);
    last.rest_until =
        Clock::now() + (looked.ok() ? kRestsInLook * (Clock::now() - began) : kRestAfterFailure);
    if (looked.ok()) last.changes = detector.changes, last.revisions = revisions;
    outcome.Update(looked);
  }
  return outcome;
}

absl::Status CalibrationRetention::Look(const Registry::IdleDetector& detector, absl::Time oldest,
                                        const Abandoned& abandoned, LastLook& last) {
  NIGHTJAR_RETURN_IF_ERROR(CheckWanted(abandoned));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto frames, JudgedFrames(detector));
  CalibrationNeeds needs(frames, oldest);

  std::map<std::string, Headers> kept;
  for (const auto& observation : detector.observations)
    kept.insert(last.observations.extract(observation->id()));
  last.observations = std::move(kept);
  for (const auto& observation : detector.observations) {
    if (!needs.has_candidates()) break;
    Headers& headers = last.observations[observation->id()];
    NIGHTJAR_RETURN_IF_ERROR(ReadHeaders(observation->history(), abandoned, headers));
    const Recipe recipe = *observation->recipe();
    for (const FrameInfo& frame : headers.frames) needs.KeepFor(frame, recipe);
  }
  for (const auto& [id, headers] : last.observations) {
    for (const UsedMaster& master : headers.masters) needs.KeepUsed(master);
  }
  last.next_to_age = needs.next_to_age();

  std::vector<std::shared_ptr<KeptFrame>> unneeded;
  const std::vector<CalibrationNeeds::Removal> removals = needs.Removals();
  for (const auto& removal : removals)
    unneeded.insert(unneeded.end(), removal.frames.begin(), removal.frames.end());
  if (unneeded.empty()) return absl::OkStatus();
  std::optional<std::future<absl::Status>> removed =
      registry_.RemoveIfUnchanged(detector, std::move(unneeded));
  if (!removed) return absl::OkStatus();
  for (const auto& removal : removals) {
    Log(LogLevel::kInfo, removal.frames.front()->record.log_fields(), "{} is removed by retention",
        removal.description);
  }
  return removed->get();
}

absl::Status CalibrationRetention::ReadHeaders(const ObservationHistory& history, const Abandoned& abandoned,
                                               Headers& headers) {
  const std::vector<std::shared_ptr<KeptFrame>> frames = history.KeptFrames();
  for (; headers.frames_read < frames.size(); ++headers.frames_read) {
    NIGHTJAR_RETURN_IF_ERROR(CheckWanted(abandoned));
    if (absl::StatusOr<FrameInfo> info = storage_.Describe(*frames[headers.frames_read]); info.ok())
      headers.frames.push_back(*std::move(info));
  }
  if (headers.frames.empty() && std::exchange(headers.frames_read, 0) > 0) {
    return absl::DataLossError(fmt::format(
        "no frame of observation {} can be read, so its detector keeps every calibration", history.id()));
  }
  const std::optional<FinishRecord> finish = history.finish();
  if (finish && std::exchange(headers.finish_revision, finish->revision) != finish->revision)
    headers.masters = StoredMasters(storage_, *finish);
  return absl::OkStatus();
}

}  // namespace nightjar
