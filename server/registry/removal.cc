// How workspaces, observations and calibration frames leave the registry, and the disk.
#include <algorithm>

#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/registry/registry.h"

namespace nightjar {
namespace {

absl::Status Await(std::vector<std::future<absl::Status>> removals) {
  absl::Status status;
  for (auto& removal : removals) status.Update(removal.get());
  return status;
}

}  // namespace

std::future<absl::Status> Registry::Remove(std::shared_ptr<Member> member) {
  HostedObservation& observation = *member->observation;
  const ObservationRecord record = observation.history().record();
  std::vector<std::shared_ptr<KeptFrame>> frames;
  if (const auto found = detectors_.find({record.workspace, record.detector}); found != detectors_.end()) {
    absl::erase_if(found->second.frames, [&](const auto& entry) {
      if (entry.second->record.observation_id != record.id) return false;
      frames.push_back(entry.second);
      return true;
    });
    std::erase(found->second.members, member);
    ++found->second.changes;
    RemoveWithheldStandards(found->second, observation);
  }
  members_.erase(record.id);
  std::erase(oldest_first_, member);
  std::erase(loaded_, member);
  std::future<absl::Status> removed = observation.history().Remove(std::move(frames));
  if (const std::shared_ptr<LiveEngine> engine = observation.live()) {
    engine->worker().Post([engine] {
      engine->Evict();
      return absl::OkStatus();
    });
  }
  return removed;
}

// Without the exclusion that withholds it, such a frame would serve again after a restart.
void Registry::RemoveWithheldStandards(Detector& detector, const HostedObservation& observation) {
  std::vector<std::shared_ptr<KeptFrame>> standards;
  for (const FrameView& frame : observation.Frames(0, SIZE_MAX)) {
    if (!frame.result.excluded) continue;
    const FrameRecord copy = {
        .workspace = frame.workspace, .id = IdAsStandard(frame.result.id), .detector = frame.detector};
    if (auto standard = KnownFrame(detector, copy).value_or(nullptr))
      standards.push_back(std::move(standard));
  }
  if (!standards.empty()) RemoveCalibrations(detector, std::move(standards));
}

std::future<absl::Status> Registry::RemoveCalibrations(Detector& detector,
                                                       std::vector<std::shared_ptr<KeptFrame>> frames) {
  for (const auto& frame : frames) detector.frames.erase(frame->record.id);
  // First, or a library that is read from the index just after it has forgotten them would have them again.
  std::future<absl::Status> removed = context_.storage->Remove(frames, nullptr);
  // In the frames' own queue, so that it comes after any of them that are still waiting.
  const std::string name = frames.empty() ? "" : frames.front()->record.detector;
  detector.calibrations->worker().PostFrame(
      {.detector = name,
       .run = [frames, calibrations = detector.calibrations] { calibrations->Forget(frames); }});
  return removed;
}

// Once its observations have gone.
absl::Status Registry::RemoveDetector(const std::string& workspace, const std::string& name,
                                      Removals& removals) {
  Detector& detector = detectors_.at({workspace, name});
  NIGHTJAR_ASSIGN_OR_RETURN(StoredCalibrations earlier,
                            context_.storage->EarlierCalibrations(workspace, name));
  for (const FrameRecord& record : earlier.frames)
    detector.frames[record.id] = context_.storage->Adopt(record);
  std::vector<std::shared_ptr<KeptFrame>> calibrations;
  for (const auto& [id, frame] : detector.frames) calibrations.push_back(frame);
  removals.push_back(RemoveCalibrations(detector, std::move(calibrations)));
  detectors_.erase({workspace, name});
  return absl::OkStatus();
}

absl::Status Registry::RemoveWorkspace(const std::string& workspace) {
  // The finished ones go first and singly, so that no frame waits while they are all loaded.
  for (const Standing& standing : Standings()) {
    if (standing.workspace == workspace && standing.finished && !standing.of_batch)
      RemoveObservation(standing.id, true).IgnoreError();  // what stays is tried again below
  }
  Removals removals;
  std::unique_lock lock(mutex_);
  if (closed_) return absl::UnavailableError("the daemon is stopping");
  for (const auto& member : std::vector(oldest_first_)) {
    if (member->outline.record.workspace != workspace) continue;
    NIGHTJAR_RETURN_IF_ERROR(Load(member));
    removals.push_back(Remove(member));
  }
  std::vector<std::string> names;
  for (const auto& [key, detector] : detectors_) {
    if (key.first == workspace) names.push_back(key.second);
  }
  for (const std::string& name : names) NIGHTJAR_RETURN_IF_ERROR(RemoveDetector(workspace, name, removals));
  context_.loose->ForgetWorkspace(workspace);
  removals.push_back(context_.storage->Record(nullptr));
  std::set<std::string> in_use;
  for (const auto& [key, detector] : detectors_) in_use.insert(key.second);
  balancer_.KeepOnly(in_use);
  lock.unlock();
  return Await(std::move(removals));
}

absl::Status Registry::RemoveObservation(const std::string& id, bool even_if_open) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto stays_loaded, Find(id));
  std::unique_lock lock(mutex_);
  if (closed_) return absl::UnavailableError("the daemon is stopping");
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<Member> member, LoadedMember(id));
  if (!even_if_open && !member->observation->history().CloseIfFinished())
    return absl::FailedPreconditionError(fmt::format("observation {} is not finished", id));
  std::future<absl::Status> removed = Remove(member);
  lock.unlock();
  NIGHTJAR_RETURN_IF_ERROR(removed.get());
  context_.storage->Record(nullptr).wait();  // for the files
  return absl::OkStatus();
}

std::vector<Registry::Standing> Registry::Standings() const {
  std::lock_guard lock(mutex_);
  std::vector<Standing> standings;
  standings.reserve(oldest_first_.size());
  for (const auto& member : oldest_first_) {
    const ObservationRecord& record = member->outline.record;
    Standing& standing =
        standings.emplace_back(Standing{record.id, record.workspace, record.detector, member->finished(),
                                        member->of_batch, record.updated, member->QuietSeconds()});
    if (!member->observation) continue;
    const ObservationRecord present = member->observation->history().record();
    standing.detector = present.detector, standing.updated = present.updated;
  }
  return standings;
}

std::vector<Registry::IdleDetector> Registry::IdleDetectorsWithCalibrationsBefore(absl::Time time) const {
  std::vector<IdleDetector> idle;
  std::lock_guard lock(mutex_);
  for (const auto& [key, detector] : detectors_) {
    if (detector.first_calibration >= time || !std::ranges::all_of(detector.members, &Member::finished))
      continue;
    idle.push_back({key.first, key.second, detector.calibrations, {}, detector.changes});
    for (const auto& member : detector.members) {
      idle.back().observations.push_back(member->outline.record.id);
      idle.back().revisions += member->revision();
    }
  }
  return idle;
}

std::optional<std::future<absl::Status>> Registry::RemoveIfUnchanged(
    const IdleDetector& seen, std::vector<std::shared_ptr<KeptFrame>> frames) {
  std::lock_guard lock(mutex_);
  const auto found = detectors_.find({seen.workspace, seen.name});
  if (closed_ || found == detectors_.end() || found->second.calibrations != seen.calibrations ||
      found->second.changes != seen.changes) {
    return std::nullopt;
  }
  return RemoveCalibrations(found->second, std::move(frames));
}

}  // namespace nightjar
