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
  }
  members_.erase(record.id);
  std::erase(observations_, member->observation);
  std::future<absl::Status> removed = observation.history().Remove(std::move(frames));
  if (const std::shared_ptr<LiveEngine> engine = observation.live()) {
    engine->worker().Post([engine] {
      engine->Evict();
      return absl::OkStatus();
    });
  }
  return removed;
}

std::future<absl::Status> Registry::RemoveCalibrations(Detector& detector,
                                                       std::vector<std::shared_ptr<KeptFrame>> frames) {
  for (const auto& frame : frames) detector.frames.erase(frame->record.id);
  // In the frames' own queue, so that it comes after any of them that are still waiting.
  const std::string name = frames.empty() ? "" : frames.front()->record.detector;
  detector.calibrations->worker().PostFrame(
      {.detector = name,
       .run = [frames, calibrations = detector.calibrations] { calibrations->Forget(frames); }});
  return context_.storage->Remove(std::move(frames), nullptr);
}

absl::Status Registry::RemoveWorkspace(const std::string& workspace) {
  Removals removals;
  std::unique_lock lock(mutex_);
  if (closed_) return absl::UnavailableError("the daemon is stopping");
  for (const auto& observation : std::vector(observations_)) {
    if (observation->history().record().workspace == workspace) {
      removals.push_back(Remove(members_[observation->id()]));
    }
  }
  for (auto& [key, detector] : detectors_) {
    if (key.first != workspace) continue;
    std::vector<std::shared_ptr<KeptFrame>> calibrations;  // the others went with their observations
    for (const auto& [id, frame] : detector.frames) calibrations.push_back(frame);
    removals.push_back(RemoveCalibrations(detector, std::move(calibrations)));
  }
  std::erase_if(detectors_, [&](const auto& entry) { return entry.first.first == workspace; });
  std::set<std::string> in_use;
  for (const auto& [key, detector] : detectors_) in_use.insert(key.second);
  balancer_.KeepOnly(in_use);
  lock.unlock();
  return Await(std::move(removals));
}

absl::Status Registry::RemoveIfFinished(const std::string& observation_id) {
  std::unique_lock lock(mutex_);
  const auto found = members_.find(observation_id);
  if (closed_ || found == members_.end() || !found->second->observation->history().CloseIfFinished()) {
    return absl::OkStatus();
  }
  Log(LogLevel::kInfo, found->second->observation->history().record().log_fields(),
      "observation {} is removed by retention", observation_id);
  std::future<absl::Status> removed = Remove(found->second);
  lock.unlock();
  return removed.get();
}

std::vector<Registry::IdleDetector> Registry::IdleDetectorsWithCalibrationsBefore(absl::Time time) const {
  std::vector<IdleDetector> idle;
  std::lock_guard lock(mutex_);
  for (const auto& [key, detector] : detectors_) {
    const auto finished = [](const auto& member) { return member->observation->history().finished(); };
    if (detector.first_calibration >= time || detector.has_unresumed ||
        !std::ranges::all_of(detector.members, finished))
      continue;
    idle.push_back({key.first, key.second, detector.calibrations, {}, detector.changes});
    for (const auto& member : detector.members) idle.back().observations.push_back(member->observation);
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
