// How observations come from the index into memory, and leave it again.
#include <algorithm>

#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/registry/registry.h"

namespace nightjar {
namespace {

// Finished observations that stay loaded although nobody holds them.
constexpr std::size_t kMostSpare = 64;
// By then the journal has long had the last change.
constexpr double kSecondsToSettle = 10;

absl::Status NoSuchObservation(const std::string& id) {
  return absl::NotFoundError(fmt::format("there is no observation '{}'", id));
}

}  // namespace

ObservationOutline Registry::Member::PresentOutline() const {
  if (!observation) return outline;
  // The revision is read first, so that whoever goes by it misses no change.
  const std::uint64_t present = observation->revision();
  return {observation->history().record(), finished(), outline.extent, present};
}

double Registry::Member::QuietSeconds() const {
  // Being loaded is no change.
  return revision() == outline.revision ? SecondsBetween(changed) : observation->history().QuietSeconds();
}

absl::StatusOr<Registry::Recalled> Registry::Recall(const std::string& id) const {
  Recalled recalled;
  Storage& storage = *context_.storage;
  NIGHTJAR_RETURN_IF_ERROR(storage.Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(recalled.stored, index.LoadObservation(id));
    NIGHTJAR_ASSIGN_OR_RETURN(std::vector<FrameRecord> records, index.FramesOf(id));
    for (FrameRecord& record : records) recalled.frames.push_back(storage.Adopt(std::move(record)));
    return absl::OkStatus();
  }));
  // A damaged file at either end must not cost the whole observation.
  const auto describe = [&](auto begin, auto end) {
    for (auto frame = begin; frame != end; ++frame) {
      if (auto info = storage.Describe(**frame); info.ok()) return *std::move(info);
    }
    return FrameInfo();
  };
  recalled.first = describe(recalled.frames.begin(), recalled.frames.end());
  recalled.latest = describe(recalled.frames.rbegin(), recalled.frames.rend());
  return recalled;
}

void Registry::Install(const std::shared_ptr<Member>& member, Recalled recalled) {
  if (loaded_.size() % kMostSpare == 0) UnloadUnused();  // or listing them all would keep them all
  member->observation = std::make_shared<HostedObservation>(context_, recalled.stored.record);
  member->last_use = ++uses_;
  loaded_.push_back(member);
  ObservationHistory& history = member->observation->history();
  history.ResumeAt(member->outline.revision);
  history.Restore(std::move(recalled.stored), recalled.frames);
  if (recalled.frames.empty()) return;

  const FrameRecord& first = recalled.frames.front()->record;
  Detector& detector = DetectorFor(first.workspace, first.detector);
  for (const auto& frame : recalled.frames) detector.frames[frame->record.id] = frame;
  if (const absl::Status begun = Begin(*member, first, recalled.first); begun.ok()) {
    member->grouping->latest = std::move(recalled.latest);
  } else {
    Log(LogLevel::kError, history.record().log_fields(), "observation {} cannot resume: {}", history.id(),
        MessageOf(begun));
  }
}

absl::Status Registry::Load(const std::shared_ptr<Member>& member) {
  if (member->observation) return absl::OkStatus();
  NIGHTJAR_ASSIGN_OR_RETURN(Recalled recalled, Recall(member->outline.record.id));
  Install(member, std::move(recalled));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Registry::Member>> Registry::LoadedMember(const std::string& id) {
  const auto found = members_.find(id);
  if (found == members_.end()) return NoSuchObservation(id);
  NIGHTJAR_RETURN_IF_ERROR(Load(found->second));
  found->second->last_use = ++uses_;
  return found->second;
}

absl::StatusOr<std::shared_ptr<HostedObservation>> Registry::Find(const std::string& id) {
  std::unique_lock lock(mutex_);
  if (const auto found = members_.find(id); found != members_.end() && !found->second->observation) {
    // Frames must not wait while the disk is read.
    const std::shared_ptr<Member> member = found->second;
    const std::uint64_t last_use = member->last_use;
    lock.unlock();
    absl::StatusOr<Recalled> recalled = Recall(id);
    lock.lock();
    // Whoever changed or removed it meanwhile has loaded it too.
    if (member->last_use == last_use) {
      NIGHTJAR_RETURN_IF_ERROR(recalled.status());
      Install(member, *std::move(recalled));
    }
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<Member> member, LoadedMember(id));
  return member->observation;
}

absl::StatusOr<std::shared_ptr<KeptFrame>> Registry::KnownFrame(Detector& detector,
                                                                const FrameRecord& record) {
  if (detector.has_others && !detector.frames.contains(record.id)) {
    absl::StatusOr<std::optional<FrameRecord>> found = context_.storage->FindStored(record);
    // A damaged index must cost no frame. The next start makes a new one, and sets any second copy aside.
    if (absl::IsDataLoss(found.status())) return nullptr;
    NIGHTJAR_ASSIGN_OR_RETURN(std::optional<FrameRecord> stored, std::move(found));
    if (stored && members_.contains(stored->observation_id)) {
      NIGHTJAR_RETURN_IF_ERROR(LoadedMember(stored->observation_id).status());
    } else if (stored) {
      detector.frames[record.id] = context_.storage->Adopt(*std::move(stored));
    }
  }
  const auto known = detector.frames.find(record.id);
  return known == detector.frames.end() ? nullptr : known->second;
}

std::vector<std::shared_ptr<HostedObservation>> Registry::Loaded() const {
  std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<HostedObservation>> observations;
  for (const auto& member : loaded_) observations.push_back(member->observation);
  return observations;
}

bool Registry::CanUnload(const Member& member) const {
  // The worker holds the engine while that is on the device.
  if (member.of_batch || member.observation.use_count() > 1 || member.observation->live().use_count() > 2)
    return false;
  const ObservationHistory& history = member.observation->history();
  const bool is_in_index =
      member.revision() == member.outline.revision ||
      (context_.storage->mode() == SpoolMode::kOn && !context_.storage->problem() &&
       history.QuietSeconds() > kSecondsToSettle && history.finish().value_or(FinishRecord()).durable);
  return is_in_index && std::ranges::all_of(history.KeptFrames(), [](const auto& frame) {
           return frame->stored && !frame->of_batch;
         });
}

void Registry::UnloadUnused() {
  if (loaded_.size() <= kMostSpare) return;
  std::ranges::sort(loaded_, std::greater(), [](const auto& member) { return member->last_use; });
  std::size_t finished = 0;
  for (const std::shared_ptr<Member>& member : loaded_) {
    if (!member->finished() || ++finished <= kMostSpare || !CanUnload(*member)) continue;
    member->changed = Clock::now() - absl::ToChronoNanoseconds(absl::Seconds(member->QuietSeconds()));
    member->outline = member->PresentOutline();
    const ObservationRecord& record = member->outline.record;
    if (const auto detector = detectors_.find({record.workspace, record.detector});
        detector != detectors_.end()) {
      for (const auto& frame : member->observation->history().KeptFrames())
        detector->second.frames.erase(frame->record.id);
      detector->second.has_others = true;
    }
    member->grouping.reset();
    member->observation.reset();
  }
  std::erase_if(loaded_, [](const auto& member) { return !member->observation; });
}

void Registry::Unload() {
  std::lock_guard lock(mutex_);
  UnloadUnused();
}

}  // namespace nightjar
