#include "server/observations/calibrations.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/recipe/layers.h"
#include "server/base/log.h"

namespace nightjar {

using namespace std::chrono_literals;

void Calibrations::Adopt(std::shared_ptr<KeptFrame> frame) {
  const std::int64_t number = frame->record.number;
  entries_[number].frame = std::move(frame);
}

absl::Status Calibrations::Offer(CalibrationLibrary& library, std::shared_ptr<const RawFrame> raw,
                                 Entry* entry) {
  const FrameRecord& record = entry->frame->record;
  if (withheld_.contains(record.id)) {
    entry->info = raw->info, entry->result = {record.id, FrameStatus::kCalibration};
    return absl::OkStatus();
  }
  const absl::StatusOr<Recipe> recipe = ResolveRecipe(record.settings->recipe, raw->info);
  const auto add = [&] {
    return library.Add(context_.storage->ForEngine(entry->frame, raw->info), raw, *recipe, record.preferred);
  };
  absl::StatusOr<FrameResult> result = recipe.ok() ? add() : About(record.name(), recipe.status());
  if (absl::IsResourceExhausted(result.status())) {
    worker_.MakeRoom(this);
    result = add();
  }
  entry->in_library = result.ok();
  entry->info = raw->info;
  entry->result = result.ok() ? *result : FailedResult(record.id, result.status());
  AddWarnings(raw->warnings, &entry->result);
  const absl::Status judged = worker_.Judge(result.status());
  return worker_.failed() ? judged : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<CalibrationLibrary>> Calibrations::Library() {
  last_used_ = Clock::now();
  if (library_) return library_;
  auto library = std::make_shared<CalibrationLibrary>(worker_.device());
  for (auto& [number, entry] : entries_) {
    entry.in_library = false;
    if (auto raw = context_.storage->Load(*entry.frame); raw.ok()) {
      NIGHTJAR_RETURN_IF_ERROR(Offer(*library, *std::move(raw), &entry));
    } else if (absl::IsResourceExhausted(raw.status())) {
      return raw.status();  // no fault of the frame's
    } else {
      entry.info.reset();
      entry.result = FailedResult(entry.frame->record.id, raw.status());
    }
    if (!entry.in_library && !withheld_.contains(entry.frame->record.id))
      Log(LogLevel::kError, entry.frame->record.log_fields(), "a calibration frame is left out: {}",
          entry.result.reason);
  }
  library_ = std::move(library);
  worker_.Enrol(shared_from_this());
  return library_;
}

absl::StatusOr<std::vector<Calibrations::Judged>> Calibrations::JudgedFrames() {
  if (worker_.failed()) return absl::UnavailableError("the device has failed");
  const auto unjudged = [](const auto& entry) { return entry.second.result.status == FrameStatus::kPending; };
  if (!library_ && std::any_of(entries_.begin(), entries_.end(), unjudged)) {
    NIGHTJAR_RETURN_IF_ERROR(Library().status());
    MakeRoom();  // or idle time would go to masters that nobody has asked for
  }
  std::vector<Judged> frames;
  for (const auto& [number, entry] : entries_) {
    // A file found damaged will be missing from the next library, so it cannot replace another.
    frames.push_back({entry.frame, entry.frame->damaged ? std::nullopt : entry.info, entry.result.status});
  }
  return frames;
}

std::map<std::string, std::uint64_t> Calibrations::SoundFrames() const {
  std::map<std::string, std::uint64_t> frames;
  for (const auto& [number, entry] : entries_) {
    if (entry.result.status == FrameStatus::kCalibration && !entry.frame->damaged)
      frames[entry.frame->record.id] = entry.frame->record.AwaitChecksum();
  }
  return frames;
}

void Calibrations::ForgetDamagedMasters() {
  const auto loadable = [](const auto& entry) { return entry.second.frame->loadable; };
  const auto decayed = [](const auto& entry) {
    return entry.second.in_library && entry.second.frame->damaged;
  };
  if (std::ranges::any_of(entries_, decayed) && std::ranges::all_of(entries_, loadable)) library_.reset();
}

Outcome Calibrations::Answer(const Arrival& arrival, Entry* entry) {
  const FrameRecord& record = arrival.frame->record;
  const auto library = Library();
  if (!library.ok()) return Refusal(record, library.status());
  if (!entry) {
    Adopt(arrival.frame);
    entry = &entries_[record.number];
  }
  if (!entry->in_library) {
    ++revision_;
    if (const absl::Status offered = Offer(**library, arrival.raw, entry); !offered.ok()) {
      return Refusal(record, offered);
    }
  }
  return {ViewOf(record, entry->result, arrival.LatencySoFar())};
}

Outcome Calibrations::Add(const Arrival& arrival) {
  Outcome outcome = Answer(arrival, nullptr);
  if (outcome.error.ok()) context_.metrics.CountOutcome(outcome.frame.result.status);
  return outcome;
}

Outcome Calibrations::Repeat(const Arrival& arrival) {
  const auto known = entries_.find(arrival.frame->record.number);
  return Answer(arrival, known == entries_.end() ? nullptr : &known->second);
}

void Calibrations::Forget(const std::vector<std::shared_ptr<KeptFrame>>& frames) {
  for (const auto& frame : frames) entries_.erase(frame->record.number);
  ++revision_;
  library_.reset();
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
  return library_ && Clock::now() >= retry_after_ && library_->NeedsPreparing() ? Urgency::kUseful
                                                                                : Urgency::kNone;
}

absl::Status Calibrations::DoIdleSlice() {
  absl::Status prepared = library_->Prepare();
  if (!prepared.ok()) {
    const FrameRecord& any = entries_.begin()->second.frame->record;
    Log(LogLevel::kWarning,
        {.detector = any.detector, .workspace = any.workspace, .device = worker_.device().name()},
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
  const auto loadable = [](const auto& entry) { return entry.second.frame->loadable; };
  if (library_.use_count() == 1 && std::all_of(entries_.begin(), entries_.end(), loadable)) library_.reset();
}

}  // namespace nightjar
