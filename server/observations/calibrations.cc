// The library itself is made in calibrations_library.cc.
#include "server/observations/calibrations.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "server/base/log.h"

namespace nightjar {

using namespace std::chrono_literals;

absl::StatusOr<std::vector<Calibrations::Judged>> Calibrations::JudgedFrames() {
  if (worker_.failed()) return absl::UnavailableError("the device has failed");
  if (!library_) NIGHTJAR_RETURN_IF_ERROR(Build());
  std::vector<Judged> frames;
  for (const auto& [number, entry] : entries_) {
    // A file found damaged will be missing from the next library, so it cannot replace another.
    frames.push_back({entry.frame, entry.frame->damaged ? "" : entry.judgement.header, entry.status});
  }
  return frames;
}

std::map<std::string, std::uint64_t> Calibrations::SoundFrames() const {
  std::map<std::string, std::uint64_t> frames;
  for (const auto& [number, entry] : entries_) {
    if (entry.status == FrameStatus::kCalibration && !entry.frame->damaged)
      frames[entry.frame->record.id] = entry.frame->record.AwaitChecksum();
  }
  return frames;
}

bool Calibrations::CanRebuild() const {
  return std::ranges::all_of(entries_, [](const auto& entry) { return entry.second.frame->loadable; });
}

void Calibrations::ForgetDamagedMasters() {
  const auto decayed = [](const auto& entry) {
    return entry.second.status != FrameStatus::kFailed && entry.second.frame->damaged;
  };
  if (std::ranges::any_of(entries_, decayed) && CanRebuild()) library_.reset();
}

Outcome Calibrations::Answer(const Arrival& arrival) {
  const FrameRecord& record = arrival.frame->record;
  // A master may have been made without the frame that this copy mends.
  if (arrival.frame->missed.exchange(false) && CanRebuild()) ++revision_, library_.reset();
  const auto library = Library();
  if (!library.ok()) return Refusal(record, library.status());
  Entry& entry = entries_.try_emplace(record.number, Entry{arrival.frame}).first->second;
  absl::StatusOr<FrameResult> result = FrameResult{.id = record.id,
                                                   .status = entry.status,
                                                   .reason = entry.judgement.fault,
                                                   .warnings = entry.judgement.warnings};
  if (entry.status == FrameStatus::kPending || entry.status == FrameStatus::kFailed) {
    ++revision_;
    result = Offer(**library, arrival.raw, entry);
  }
  if (!result.ok()) return Refusal(record, result.status());
  return {ViewOf(record, *result, arrival.LatencySoFar())};
}

Outcome Calibrations::Add(const Arrival& arrival) {
  Outcome outcome = Answer(arrival);
  if (outcome.error.ok()) context_.metrics.CountOutcome(outcome.frame.result.status);
  return outcome;
}

void Calibrations::Forget(const std::vector<std::shared_ptr<KeptFrame>>& frames) {
  for (const auto& frame : frames) {
    unread_.erase(frame->record.id);
    withheld_.erase(frame->record.id);
    entries_.erase(frame->record.number);
  }
  ++revision_;
  asked_for_ = false;
  if (std::exchange(library_, nullptr) && !entries_.empty()) Preload();
}

void Calibrations::Withhold(const std::string& science_id, bool withheld) {
  const std::string id = IdAsStandard(science_id);
  const auto has_id = [&](const auto& entry) { return entry.second.frame->record.id == id; };
  if (std::ranges::none_of(entries_, has_id)) return;
  ++revision_;
  if (withheld ? withheld_.insert(id).second : withheld_.erase(id) > 0) library_.reset();
}

Resident::Urgency Calibrations::urgency() const {
  // Never due: the frames of a master come in a burst, and combining after each would be wasted.
  return library_ && asked_for_ && Clock::now() >= retry_after_ && library_->NeedsPreparing()
             ? Urgency::kUseful
             : Urgency::kNone;
}

absl::Status Calibrations::DoIdleSlice() {
  absl::Status prepared = library_->Prepare();
  if (!prepared.ok()) {
    Log(LogLevel::kWarning,
        {.detector = detector_, .workspace = workspace_, .device = worker_.device().name()},
        "a master could not be made: {}", MessageOf(prepared));
    retry_after_ = Clock::now() + 1min;
  }
  return prepared;
}

bool Calibrations::Tidy() {
  if (Clock::now() - last_used_ > 24h) MakeRoom();
  return library_ != nullptr;
}

void Calibrations::MakeRoom() {
  if (library_.use_count() == 1 && CanRebuild()) library_.reset();
}

}  // namespace nightjar
