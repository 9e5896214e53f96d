#include "server/observations/live_engine.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/engine/search.h"
#include "server/base/log.h"

namespace nightjar {
namespace {

using namespace std::chrono_literals;

constexpr auto kWatchLasts = 1min;
// A detector keeps this many observations on the device, which is enough for a filter wheel to go round.
constexpr std::uint64_t kResidentTurns = 8;
constexpr double kQuietBeforeCatchingUp = 1;  // seconds
constexpr double kQuietBeforeRelease = 900;   // seconds, for all but the detector's present observation

}  // namespace

LiveEngine::LiveEngine(Context& context, std::shared_ptr<ObservationHistory> history,
                       std::shared_ptr<Calibrations> calibrations)
    : context_(context), history_(std::move(history)), calibrations_(std::move(calibrations)) {}

void LiveEngine::NoteWatched() {
  const Clock::time_point now = Clock::now();
  if (watched_until_.exchange(now + kWatchLasts) > now) return;
  worker().Post([self = shared_from_this()] { return self->Get().status(); });
}

void LiveEngine::Resume() {
  worker().Post([self = shared_from_this()] {
    self->live_ = true;
    NIGHTJAR_RETURN_IF_ERROR(self->Get().status());
    self->Publish();
    return absl::OkStatus();
  });
}

void LiveEngine::Enlist(const std::shared_ptr<KeptFrame>& frame, FrameInfo info) {
  engine_->Enlist(context_.storage->ForEngine(frame, std::move(info)));
  if (history_->OutcomeOf(frame->record).frame.result.excluded) {
    engine_->Exclude(frame->record.id, true).IgnoreError();  // it has just been given that frame
  }
}

absl::StatusOr<std::shared_ptr<Engine>> LiveEngine::Get() {
  NIGHTJAR_RETURN_IF_ERROR(history_->CheckPresent());
  NIGHTJAR_ASSIGN_OR_RETURN(const std::shared_ptr<CalibrationLibrary> library, calibrations_->Library());
  // Retention makes a new library when it removes calibrations.
  if (!engine_ || (library.get() != library_ && history_->all_loadable())) NIGHTJAR_RETURN_IF_ERROR(Build());
  if (const std::uint64_t notes = history_->notes_revision(); std::exchange(seen_notes_, notes) != notes)
    engine_->SetNotes(history_->notes());
  return engine_;
}

void LiveEngine::KeepFigures() {
  ObservationView view = history_->View();
  std::erase(view.live.warnings, refinement_problem_);
  outdated_ = view.rebuilding;
  if (view.live.frames > 0) last_whole_ = std::move(view.live);
}

absl::Status LiveEngine::Build() {
  const std::vector<std::shared_ptr<KeptFrame>> frames = history_->KeptFrames();
  if (!history_->all_loadable() && history_->finished()) {
    return absl::FailedPreconditionError(fmt::format(
        "observation {} has only its finished stack left, because the spool was off", history_->id()));
  }
  std::vector<absl::StatusOr<FrameInfo>> infos;
  std::vector<FrameInfo> readable;
  for (const auto& frame : frames) {
    if (infos.emplace_back(context_.storage->Describe(*frame)).ok()) readable.push_back(*infos.back());
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const auto library, calibrations_->LibraryFor(readable, *history_->recipe()));
  library_ = library.get();
  const Kind& kind = *history_->kind();
  engine_.reset(
      kind.make_engine({kind, worker().device(), *library, *history_->recipe(), context_.catalog}).release(),
      [library](Engine* engine) { delete engine; });
  engine_->RestorePlaces(history_->places());
  if (Search* search = engine_->search()) search->Restore(history_->alerts().latest());
  seen_notes_ = 0;
  seen_revision_ = engine_->revision();
  seen_generation_ = engine_->generation();
  unreadable_.clear();
  KeepFigures();
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const std::shared_ptr<KeptFrame>& frame = frames[k];
    if (absl::StatusOr<FrameInfo>& info = infos[k]; info.ok()) {
      Enlist(frame, *std::move(info));
    } else {
      history_->Overrule(unreadable_[frame->record.id] = FailedResult(frame->record.id, info.status()));
    }
  }
  worker().Enrol(shared_from_this());
  Publish();
  return absl::OkStatus();
}

absl::StatusOr<FrameResult> LiveEngine::Reduce(const Arrival& arrival) {
  const FrameRecord& record = arrival.frame->record;
  const StoredFrame stored = context_.storage->ForEngine(arrival.frame, arrival.raw->info);
  if (arrival.deferred) {
    engine_->Enlist(stored);
    return FrameResult{record.id};
  }
  live_ = true;
  released_ = false;
  absl::StatusOr<FrameResult> result = engine_->Add(stored, *arrival.raw);
  if (absl::IsResourceExhausted(result.status())) {
    worker().MakeRoom(this);
    result = engine_->Add(stored, *arrival.raw);
  }
  if (result.ok() && last_whole_ && arrival.frame->loadable) {
    // It was measured against a stack that lacks the earlier frames.
    outdated_ = result->provisional = true;
    result->stack_depth = NAN;
  }
  if (result.ok()) return result;
  const absl::Status judged = worker().Judge(result.status());
  if (worker().failed()) return judged;
  FrameResult failed = FailedResult(record.id, About(record.name(), judged));
  if (arrival.frame->loadable) {
    engine_->Enlist(stored);
    failed.reason += "; the frame is kept, and refinement and finishing will try it again";
  }
  return failed;
}

Outcome LiveEngine::Add(const Arrival& arrival) {
  const FrameRecord& record = arrival.frame->record;
  absl::Status built;
  if (!engine_) built = calibrations_->LibraryFor({arrival.raw->info}, *history_->recipe()).status();
  if (built.ok()) built = Get().status();
  if (!built.ok()) return Refusal(record, built);
  if (turn_ != calibrations_->turn || turn_ == 0) turn_ = ++calibrations_->turn;
  wants_finishing_ = false;

  absl::StatusOr<FrameResult> result = Reduce(arrival);
  if (!result.ok()) return Refusal(record, result.status());
  EngineReport report = Report();
  report.frame_changed = result->status == FrameStatus::kStacked || result->status == FrameStatus::kRejected;
  Outcome outcome = history_->Append(arrival, *std::move(result), report);
  if (!arrival.deferred) context_.metrics.ObserveLiveFrame(outcome.frame);
  return outcome;
}

Outcome LiveEngine::Repeat(const Arrival& arrival) {
  const FrameRecord& record = arrival.frame->record;
  if (engine_ && unreadable_.erase(record.id) > 0) {
    Enlist(arrival.frame, arrival.raw->info);
    history_->Overrule(FrameResult{record.id});
    Publish();
  }
  return history_->OutcomeOf(record);
}

absl::Status LiveEngine::Exclude(const std::string& frame_id, bool excluded) {
  if (unreadable_.contains(frame_id)) return absl::OkStatus();
  const std::vector<FrameResult>& frames = engine_->frames();
  const auto frame = std::ranges::find(frames, frame_id, &FrameResult::id);
  if (frame != frames.end() && frame->excluded != excluded) outdated_ = live_ = true;
  return engine_->Exclude(frame_id, excluded);
}

StackSummary LiveEngine::Summary() const {
  StackSummary summary = engine_->summary();
  if (!last_whole_) return summary;
  StackSummary whole = *last_whole_;
  whole.frames += summary.frames, whole.exposure += summary.exposure;
  return whole;
}

EngineReport LiveEngine::Report() {
  const bool due = engine_->refinement() == Engine::Refinement::kDue;
  if (!due) last_whole_.reset(), outdated_ = false;
  EngineReport report = {.summary = Summary(),
                         .new_places = engine_->TakeNewPlaces(),
                         .problem = refinement_problem_,
                         .refining = due && WantsRefinement(),
                         .rebuilding = outdated_,
                         .partial = last_whole_ || (due && !engine_->ready()),
                         .has_latest_frame = engine_->has_latest_frame(),
                         .resident = live_};
  for (const LayerType& layer : engine_->kind().layers) report.bounds.push_back(engine_->Bounds(layer.name));
  if (const Search* search = engine_->search()) report.alerts = search->alerts();
  report.stack_changed = std::exchange(seen_revision_, engine_->revision()) != engine_->revision();
  if (std::exchange(seen_generation_, engine_->generation()) != engine_->generation()) {
    report.rewritten = &engine_->frames();
  }
  return report;
}

void LiveEngine::Publish() {
  if (engine_) history_->Update(Report());
}

bool LiveEngine::WantsRefinement() const {
  return !finishing && Clock::now() >= retry_after_ && (watched() || (live_ && !history_->finished()));
}

bool LiveEngine::WantsSearch() const {
  Search* search = engine_->search();
  // A mark may change without any call that would bring the notes to the engine.
  return search && (search->due() || (search->alerts() && seen_notes_ != history_->notes_revision()));
}

Resident::Urgency LiveEngine::urgency() const {
  if (!engine_ || !WantsRefinement()) return Urgency::kNone;
  if (WantsSearch()) return Urgency::kDue;
  switch (engine_->refinement()) {
    case Engine::Refinement::kDue:
      // Pixels that nobody has asked for, of a stack whose figures are right, can wait for a quiet spell.
      return last_whole_ && !outdated_ && !watched() ? Urgency::kUseful : Urgency::kDue;
    case Engine::Refinement::kUseful:
      return Urgency::kUseful;
    default:
      return Urgency::kNone;
  }
}

absl::Status LiveEngine::DoIdleSlice() {
  // Somebody waits for candidates, but endless searches must not leave a stack provisional.
  constexpr unsigned kSlicesInTurn = 4;
  const bool yields =
      ++idle_slices_ % kSlicesInTurn == 0 && engine_->refinement() == Engine::Refinement::kDue;
  if (yields || !WantsSearch()) return Refine();
  if (const std::uint64_t notes = history_->notes_revision(); std::exchange(seen_notes_, notes) != notes)
    engine_->SetNotes(history_->notes());
  return Conclude(engine_->search()->Advance(history_->finished()), "compared with its template");
}

absl::Status LiveEngine::Refine() {
  released_ = false;
  const std::uint64_t before = engine_->revision();
  const absl::Status outcome = engine_->Refine();
  if (engine_->revision() != before) last_whole_.reset(), outdated_ = false;
  return Conclude(outcome, "refined");
}

absl::Status LiveEngine::Conclude(absl::Status outcome, std::string_view work) {
  refinement_problem_.clear();
  if (!outcome.ok()) {
    refinement_problem_ = fmt::format("the live stack could not be {}: {}", work, MessageOf(outcome));
    Log(LogLevel::kWarning, history_->record().log_fields(), "observation {}: {}", history_->id(),
        refinement_problem_);
    retry_after_ = Clock::now() + 30s;
  }
  Publish();
  return outcome;
}

void LiveEngine::Release() {
  if (std::exchange(released_, true)) return;
  live_ = false;
  engine_->Release();
  KeepFigures();
  Publish();
}

// Settled frames stay a while, so that fetching one does not take another finishing.
void LiveEngine::TidyFinished() {
  const bool present =
      turn_ != 0 && turn_ == calibrations_->turn && history_->QuietSeconds() < kQuietBeforeRelease;
  const bool fetched = Clock::now() < frame_fetched_ + kWatchLasts;
  if (!(present || fetched) || engine_->settlement() != Engine::Settlement::kSettled) return Evict();
  if (engine_->summary().frames == 0 && !live_) return;
  live_ = false;
  engine_->ReleaseLiveProducts();
  history_->NoteEvicted();
  KeepFigures();
}

bool LiveEngine::Tidy() {
  if (!engine_) return false;
  if (const double quiet = history_->QuietSeconds();
      quiet > kQuietBeforeCatchingUp && WantsRefinement() && !history_->finished())
    engine_->NoteQuiet(quiet);
  if (engine_.use_count() > 1 || finishing || watched()) {
    released_ = false;  // whoever is using it may have brought the stack back
    return true;
  }
  const std::uint64_t behind = calibrations_->turn - turn_;
  const double quiet = history_->QuietSeconds();
  const bool crowded_out = behind >= kResidentTurns;
  if (!history_->all_loadable()) {
    wants_finishing_ = crowded_out;
    if ((crowded_out || quiet > engine_->recipe().idle_time) && history_->CloseIfFinished()) Evict();
  } else if (history_->finished()) {
    TidyFinished();
  } else if (crowded_out || (behind > 0 && quiet > kQuietBeforeRelease)) {
    if (!outdated_ || !live_) Release();  // otherwise its figures are put right first
  }
  return engine_ != nullptr;
}

void LiveEngine::MakeRoom() {
  if (engine_.use_count() != 1 || !history_->all_loadable()) return;
  released_ = false;  // a finishing may have settled its frames since
  Release();
  retry_after_ = Clock::now() + 30s;  // or refinement would take the room straight back
}

void LiveEngine::Evict() {
  if (!engine_) return;
  engine_.reset();
  live_ = false;
  released_ = false;
  last_whole_.reset(), refinement_problem_.clear();
  history_->NoteEvicted();
}

}  // namespace nightjar
