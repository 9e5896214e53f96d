#include "server/observations/history.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/instrument/grouping.h"
#include "pipeline/photometry/field_calibration.h"
#include "pipeline/photometry/marks.h"
#include "server/observations/nights.h"
#include "server/views/frame_log.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostNotes = 1000, kMostKeyBytes = 200, kMostNoteBytes = 64 << 10;
constexpr const char* kLostCoordinates =
    "its earlier frames were not kept, so marks and star positions that were given by pixel are dropped: "
    "give them again";

// Whether no other exposure of that detector can have the same start. Headers may give whole seconds, and
// some give only the minute or the day.
bool HasTellingStart(const FrameRecord& record) {
  return record.start && record.exposure >= 1 && absl::ToUnixMillis(*record.start) % 60'000 != 0;
}

// An excluded frame is not reduced again, so what was measured of it before stands.
void KeepMeasurements(FrameResult before, FrameResult& excluded) {
  excluded.quality = before.quality;
  excluded.registration = std::move(before.registration);
  excluded.figures = std::move(before.figures);
}

}  // namespace

ObservationHistory::ObservationHistory(Context& context, ObservationRecord record)
    : context_(context),
      id_(record.id),
      revision_(context.first_revision + 1),
      places_(std::make_shared<FramePlaces>(id_)),
      record_(std::move(record)) {}

void ObservationHistory::Restore(StoredObservation stored,
                                 const std::vector<std::shared_ptr<KeptFrame>>& frames) {
  finish_ = std::move(stored.finish);
  notes_ = std::move(stored.notes);
  const auto placed = [&](const auto& frame) { return stored.places.contains(frame->record.id); };
  if (!IsFinished() && !stored.places.empty() && std::none_of(frames.begin(), frames.end(), placed))
    ForgetPixelPositions();
  places_->Restore(std::move(stored.places));
  if (stored.alerts) ShowAlerts(std::make_shared<const Alerts>(*std::move(stored.alerts)));
  TakeZeroPoint();
  for (const auto& frame : frames) {
    const std::string& frame_id = frame->record.id;
    const auto known = stored.results.find(frame_id);
    FrameResult result = known == stored.results.end() ? FrameResult{frame_id} : known->second;
    result.excluded = stored.excluded.contains(frame_id);
    AddRow({frame, std::move(result)});
  }
  expected_ = rows_.size();
  // Finishing it again without the frames that were not kept would replace its stack with a shallower one.
  closed_ = IsFinished() && stored.results.size() > rows_.size();
  all_loadable_ = !closed_;
}

// The frames that defined the coordinates were not kept, so the next stack will have others.
void ObservationHistory::ForgetPixelPositions() {
  for (const std::string& key : photometry::NotesOfPixels(notes_)) {
    notes_.erase(key);
    context_.storage->Record([id = id_, key](Index& index) { return index.SetNote(id, key, std::nullopt); });
    lost_coordinates_ = true;
  }
  if (lost_coordinates_)
    Log(LogLevel::kWarning, record_.log_fields(), "observation {}: {}", id_, kLostCoordinates);
}

std::uint64_t ObservationHistory::Changed() {
  const std::uint64_t revision = ++revision_;
  context_.changes.Note(id_);
  return revision;
}

ObservationHistory::Row& ObservationHistory::AddRow(Row row) {
  const FrameRecord& record = row.frame->record;
  if (HasTellingStart(record)) {
    if (const auto [first, is_new] = starts_.emplace(*record.start, rows_.size()); !is_new) {
      row.read_warnings.push_back(
          fmt::format("it began at the same moment as {}: if it is a copy, exclude it, or the stack's noise "
                      "is understated",
                      rows_[first->second].frame->record.name()));
      AddWarnings(row.read_warnings, &row.result);
    }
  }
  row_of_[record.id] = rows_.size();
  ++view_.frames_by_status[static_cast<int>(row.result.status)];
  return rows_.emplace_back(std::move(row));
}

void ObservationHistory::Count(Row& row) {
  if (row.counted || row.result.status == FrameStatus::kPending) return;
  row.counted = true;
  context_.metrics.CountOutcome(row.result.status);
}

ObservationHistory::Row* ObservationHistory::Rewrite(const FrameResult& result) {
  const auto place = row_of_.find(result.id);
  if (place == row_of_.end()) return nullptr;
  Row& row = rows_[place->second];
  const bool excluded = row.result.excluded;
  const StepSeconds live_seconds = row.result.seconds;
  --view_.frames_by_status[static_cast<int>(row.result.status)];
  ++view_.frames_by_status[static_cast<int>(result.status)];
  const bool newly_lost = row.result.status != result.status &&
                          (result.status == FrameStatus::kFailed || result.status == FrameStatus::kRejected);
  FrameResult before = std::exchange(row.result, result);
  if (result.excluded) KeepMeasurements(std::move(before), row.result);
  row.result.excluded = excluded;
  row.result.seconds = live_seconds;
  AddWarnings(row.read_warnings, &row.result);
  if (newly_lost && row.counted && result.status == FrameStatus::kFailed) context_.metrics.CountLost();
  Count(row);
  if (newly_lost) LogOutcome(MakeFrameView(row), view_.device);
  return &row;
}

void ObservationHistory::Take(const EngineReport& engine) {
  const std::uint64_t revision = Changed();
  const bool frame_is_back =
      !std::exchange(view_.has_latest_frame, engine.has_latest_frame) && engine.has_latest_frame;
  view_.live = engine.summary;
  view_.bounds = engine.bounds;
  view_.refining = engine.refining;
  if (engine.stack_changed) view_.stack_revision = revision;
  if (engine.frame_changed || frame_is_back) view_.frame_revision = revision;
  // A finished observation shows the results that its stack was made from.
  if (engine.rewritten && !IsFinished()) {
    for (const FrameResult& result : *engine.rewritten) {
      if (result.status != FrameStatus::kPending) Rewrite(result);
    }
    view_.generation = revision;
  }
}

// The first places, and those of a refinement, cannot count on a later change to take them to the index.
void ObservationHistory::TakePlaces(const EngineReport& engine) {
  if (engine.new_places.empty()) return;
  const bool first = places_->Add(engine.new_places);
  if ((first || engine.rewritten) && !finishing_ && !removed_)
    context_.storage->Record([places = places_](Index& index) { return places->Store(index); });
}

void ObservationHistory::ShowAlerts(std::shared_ptr<const Alerts> alerts) {
  alerts_ = std::move(alerts);
  view_.template_name = alerts_->template_name;
  view_.candidates = static_cast<int>(std::ranges::count_if(alerts_->candidates, &Alert::stands));
  view_.search_revision = revision_;
}

void ObservationHistory::TakeAlerts(const EngineReport& engine) {
  if (!engine.alerts || engine.alerts == alerts_ || removed_) return;
  const bool new_ids = engine.alerts->last_id != (alerts_ ? alerts_->last_id : 0);
  Changed();
  ShowAlerts(engine.alerts);
  std::future<absl::Status> stored =
      context_.storage->Record([id = id_, places = places_, alerts = alerts_](Index& index) {
        NIGHTJAR_RETURN_IF_ERROR(places->Store(index));  // the candidates' positions rest on them
        return index.PutAlerts(id, *alerts);
      });
  if (new_ids) ids_stored_ = std::move(stored);
}

std::shared_ptr<const Alerts> ObservationHistory::alerts() const {
  std::lock_guard lock(mutex_);
  return alerts_;
}

// A disk that refuses them is reported as a problem of the daemon, and holds no alert back.
std::shared_ptr<const Alerts> ObservationHistory::AwaitAlerts() const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Alerts> alerts = alerts_;
  const std::shared_future<absl::Status> stored = ids_stored_;
  lock.unlock();
  if (stored.valid()) stored.wait();
  return alerts;
}

void ObservationHistory::TakeZeroPoint() {
  view_.zero_point = photometry::ZeroPointOf(notes_, recipe_.value_or(Recipe()));
  ++notes_revision_;
}

// `view_` has only the one that was typed in.
ZeroPoint ObservationHistory::CurrentZeroPoint() const {
  if (std::isfinite(view_.zero_point)) return {view_.zero_point};
  const ZeroPoint& measured = (IsFinished() ? finish_->summary : view_.live).zero_point;
  return measured.stars > 0 ? measured : ZeroPoint();
}

StackSummary ObservationHistory::Annotated(StackSummary summary, bool finished) const {
  if (lost_coordinates_) summary.warnings.emplace_back(kLostCoordinates);
  const bool had_one = std::isfinite(std::exchange(summary.zero_point, CurrentZeroPoint()).magnitude);
  const double magnitude = photometry::MagnitudeOf(summary.depth, summary.zero_point.magnitude);
  if (!std::isfinite(magnitude) && !(had_one && std::isfinite(summary.depth))) return summary;
  if (finished && !(std::abs(magnitude - summary.depth_magnitude) < 1e-6))
    summary.warnings.emplace_back("the finished stack's header lacks the latest zero point: finish it again");
  summary.depth_magnitude = magnitude;
  return summary;
}

FrameView ObservationHistory::MakeFrameView(const Row& row) const {
  FrameView view = ViewOf(row.frame->record, row.result, row.latency);
  view.kind = view_.kind, view.zero_point = CurrentZeroPoint().magnitude;
  return view;
}

ObservationView ObservationHistory::MakeView() const {
  ObservationView view = view_;
  view.id = id_;
  view.name = record_.name;
  view.workspace = record_.workspace;
  view.detector = record_.detector;
  view.target = record_.target;
  view.filter = record_.filter;
  view.recipe = record_.recipe;
  view.night = NightOf(record_);
  view.opened = record_.opened;
  view.updated = record_.updated;
  view.revision = revision_;
  view.frames = rows_.size();
  view.state = IsFinished() ? ObservationState::kFinished : ObservationState::kOpen;
  if (finishing_) view.state = ObservationState::kFinishing;
  view.stack = Annotated(IsFinished() ? finish_->summary : view.live, IsFinished());
  view.zero_point = view.stack.zero_point.magnitude;
  view.has_finished_products = finish_ && !finish_->products.empty();
  view.kind_name = record_.kind;
  if (IsFinished()) {
    for (const StoredProduct& product : finish_->products) view.products.push_back(product.name);
    view.further = finish_->further;
  } else if (view.kind) {
    for (const ProductType& product : view.kind->products) {
      if (!recipe_ || product.IsWanted(*recipe_, notes_)) view.products.emplace_back(product.name);
    }
  }
  view.finish_revision = finish_ ? finish_->revision : 0;
  return view;
}

Outcome ObservationHistory::MakeOutcome(const Row& row) const {
  const StackSummary& stack = IsFinished() ? finish_->summary : view_.live;
  return {.frame = MakeFrameView(row),
          .revision = revision_,
          .stacked_frames = stack.frames,
          .stack_bounds = stack.bounds};
}

ObservationRecord ObservationHistory::record() const {
  std::lock_guard lock(mutex_);
  return record_;
}

ObservationView ObservationHistory::View() const {
  std::lock_guard lock(mutex_);
  return MakeView();
}

std::vector<FrameView> ObservationHistory::Frames(std::size_t first, std::size_t most) const {
  std::vector<FrameView> frames;
  // The lock is taken for each, so that a long list does not hold the worker up.
  for (std::size_t place = first; frames.size() < most; ++place) {
    std::lock_guard lock(mutex_);
    if (place >= rows_.size()) break;
    const Row& row = rows_[place];
    frames.push_back(MakeFrameView(row));
  }
  return frames;
}

std::vector<std::shared_ptr<KeptFrame>> ObservationHistory::KeptFrames() const {
  std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<KeptFrame>> frames;
  for (const Row& row : rows_) frames.push_back(row.frame);
  return frames;
}

absl::StatusOr<std::shared_ptr<KeptFrame>> ObservationHistory::FindFrame(const std::string& frame_id) const {
  std::lock_guard lock(mutex_);
  if (frame_id.empty() && !rows_.empty()) return rows_.back().frame;
  if (const auto place = row_of_.find(frame_id); place != row_of_.end()) return rows_[place->second].frame;
  if (frame_id.empty())
    return absl::FailedPreconditionError(fmt::format("observation {} has no frames", id_));
  return absl::NotFoundError(fmt::format("observation {} has no frame '{}'", id_, frame_id));
}

Outcome ObservationHistory::OutcomeOf(const FrameRecord& frame) const {
  std::lock_guard lock(mutex_);
  const auto place = row_of_.find(frame.id);
  if (place != row_of_.end()) return MakeOutcome(rows_[place->second]);
  return Refusal(frame, absl::UnavailableError("the daemon is stopping"));
}

std::optional<Recipe> ObservationHistory::recipe() const {
  std::lock_guard lock(mutex_);
  return recipe_;
}

const Kind* ObservationHistory::kind() const {
  std::lock_guard lock(mutex_);
  return view_.kind;
}

std::optional<FinishRecord> ObservationHistory::finish() const {
  std::lock_guard lock(mutex_);
  return finish_;
}

bool ObservationHistory::finished() const {
  std::lock_guard lock(mutex_);
  return IsFinished();
}

bool ObservationHistory::closed() const {
  std::lock_guard lock(mutex_);
  return closed_;
}

bool ObservationHistory::all_loadable() const {
  std::lock_guard lock(mutex_);
  return all_loadable_;
}

double ObservationHistory::QuietSeconds() const {
  std::lock_guard lock(mutex_);
  return SecondsBetween(last_change_);
}

void ObservationHistory::Begin(const FrameRecord& first, const FrameInfo& info, const Kind& kind,
                               const Recipe& recipe, std::string device) {
  std::lock_guard lock(mutex_);
  recipe_ = recipe;
  view_.device = std::move(device);
  view_.kind = &kind, record_.kind = kind.name;
  TakeZeroPoint();
  if (!record_.recipe.empty()) return;  // it was begun before a restart
  FrameInfo named = info;
  if (!record_.target.empty()) named.target = record_.target;
  if (!record_.filter.empty()) named.filter = record_.filter;
  record_.name = ObservationStem(named);
  record_.night = NightOf(first, info);
  record_.detector = first.detector;
  record_.target = named.target;
  record_.filter = named.filter;
  record_.recipe = recipe.name.empty() ? "custom" : recipe.name;
}

absl::Status ObservationHistory::Expect(absl::Time received, bool loadable) {
  std::lock_guard lock(mutex_);
  if (closed_) {
    return absl::FailedPreconditionError(
        fmt::format("observation {} cannot be resumed, because the spool was off", id_));
  }
  ++expected_;
  all_loadable_ &= loadable;
  record_.updated = received;
  last_change_ = Clock::now();
  if (finish_) finish_->current = false;
  return absl::OkStatus();
}

Storage::Recorder ObservationHistory::WithFrame() const {
  std::lock_guard lock(mutex_);
  return [record = record_, places = places_, reopen = !IsFinished()](Index& index) {
    NIGHTJAR_RETURN_IF_ERROR(index.Put(record));
    NIGHTJAR_RETURN_IF_ERROR(places->Store(index));
    return reopen ? index.Reopen(record.id) : absl::OkStatus();
  };
}

Outcome ObservationHistory::Append(const Arrival& arrival, FrameResult result, const EngineReport& engine) {
  AddWarnings(arrival.raw->warnings, &result);
  std::lock_guard lock(mutex_);
  TakePlaces(engine);
  Take(engine);
  Row& row = AddRow({arrival.frame, std::move(result), arrival.LatencySoFar(), arrival.raw->warnings, false});
  Count(row);
  return MakeOutcome(row);
}

void ObservationHistory::Update(const EngineReport& engine) {
  std::lock_guard lock(mutex_);
  TakePlaces(engine);
  TakeAlerts(engine);
  if (engine.stack_changed || engine.rewritten || engine.has_latest_frame != view_.has_latest_frame ||
      engine.refining != view_.refining || engine.bounds != view_.bounds ||
      engine.summary.warnings != view_.live.warnings) {
    Take(engine);
  }
}

void ObservationHistory::Overrule(const FrameResult& result) {
  std::lock_guard lock(mutex_);
  if (!IsFinished() && Rewrite(result)) view_.generation = Changed();
}

std::future<absl::Status> ObservationHistory::SetExcluded(const std::string& frame_id, bool excluded) {
  std::lock_guard lock(mutex_);
  if (removed_) return context_.storage->Record(nullptr);
  if (std::exchange(rows_[row_of_.at(frame_id)].result.excluded, excluded) != excluded) {
    ++exclusions_;
    last_change_ = Clock::now();
    if (finish_) finish_->current = false;
    view_.generation = Changed();
  }
  return context_.storage->Record(
      [id = id_, frame_id, excluded, places = places_, reopen = !IsFinished()](Index& index) {
        NIGHTJAR_RETURN_IF_ERROR(places->StoreAll(index));
        NIGHTJAR_RETURN_IF_ERROR(index.SetExcluded(id, frame_id, excluded));
        return reopen ? index.Reopen(id) : absl::OkStatus();
      });
}

ObservationHistory::Mark ObservationHistory::mark() const {
  std::lock_guard lock(mutex_);
  return {rows_.size(), exclusions_};
}

void ObservationHistory::SetFinishing(bool finishing) {
  std::lock_guard lock(mutex_);
  if (std::exchange(finishing_, finishing) == finishing) return;
  last_change_ = Clock::now();
  Changed();
}

std::uint64_t ObservationHistory::NextRevision() {
  std::lock_guard lock(mutex_);
  return Changed();
}

absl::StatusOr<FinishReport> ObservationHistory::CommitFinish(Mark mark, FinishRecord finish,
                                                              const std::vector<FrameResult>& results) {
  // Posting under the lock keeps this in order with the frames and exclusions that reopen the observation.
  std::unique_lock lock(mutex_);
  NIGHTJAR_RETURN_IF_ERROR(CheckPresent());
  finish.current = IsAt(mark);
  if (finish.durable) {
    std::future<absl::Status> stored = context_.storage->Record([&, record = record_](Index& index) {
      NIGHTJAR_RETURN_IF_ERROR(index.Put(record));
      NIGHTJAR_RETURN_IF_ERROR(places_->StoreAll(index));
      return index.PutFinish(id_, finish, results);
    });
    lock.unlock();
    if (const absl::Status status = stored.get(); !status.ok()) {
      return absl::ResourceExhaustedError("the finished stack cannot be recorded: " + MessageOf(status));
    }

    lock.lock();
  }
  NIGHTJAR_RETURN_IF_ERROR(CheckPresent());
  finish.current = IsAt(mark);
  const std::optional<FinishRecord> earlier = std::exchange(finish_, finish);
  finishing_ = false;
  FinishReport report;
  for (const FrameResult& result : results) {
    if (const Row* row = Rewrite(result)) {
      report.frames.push_back(MakeFrameView(*row));
    }
  }
  view_.generation = Changed();
  report.observation = MakeView();
  report.observation.stack = Annotated(finish.summary, true);
  lock.unlock();
  if (earlier) context_.storage->RemoveProducts(*earlier);
  return report;
}

Notes ObservationHistory::notes() const {
  std::lock_guard lock(mutex_);
  return notes_;
}

absl::Status ObservationHistory::SetNote(const std::string& key, std::optional<std::string> value) {
  std::unique_lock lock(mutex_);
  NIGHTJAR_RETURN_IF_ERROR(CheckPresent());
  if (!value) {
    notes_.erase(key);
  } else if (key.size() > kMostKeyBytes || value->size() > kMostNoteBytes ||
             (notes_.size() >= kMostNotes && !notes_.contains(key))) {
    return absl::ResourceExhaustedError(
        fmt::format("an observation may have {} notes of {} bytes, with keys of {}", kMostNotes,
                    kMostNoteBytes, kMostKeyBytes));
  } else {
    notes_[key] = *value;
  }
  TakeZeroPoint();
  Changed();
  std::future<absl::Status> stored = context_.storage->Record([&](Index& index) {
    NIGHTJAR_RETURN_IF_ERROR(places_->StoreAll(index));  // a mark rests on them
    return index.SetNote(id_, key, value);
  });
  lock.unlock();
  return stored.get();
}

bool ObservationHistory::CloseIfFinished() {
  std::lock_guard lock(mutex_);
  closed_ |= IsFinished() && !finishing_;
  return closed_;
}

std::future<absl::Status> ObservationHistory::Remove(std::vector<std::shared_ptr<KeptFrame>> frames) {
  std::lock_guard lock(mutex_);
  removed_ = true;
  closed_ = true;
  Changed();
  if (finish_) context_.storage->RemoveProducts(*finish_);
  return context_.storage->Remove(std::move(frames),
                                  [id = id_](Index& index) { return index.RemoveObservation(id); });
}

absl::Status ObservationHistory::CheckPresent() const {
  return removed_ ? absl::NotFoundError(fmt::format("observation {} has been removed", id_))
                  : absl::OkStatus();
}

}  // namespace nightjar
