// How an observation's history follows its engine, and takes up where an earlier daemon left off.
#include <algorithm>
#include <utility>

#include "pipeline/photometry/marks.h"
#include "server/observations/history.h"
#include "server/views/frame_log.h"

namespace nightjar {

void ObservationHistory::Restore(StoredObservation stored,
                                 const std::vector<std::shared_ptr<KeptFrame>>& frames) {
  finish_ = std::move(stored.finish);
  notes_ = std::move(stored.notes);
  const auto placed = [&](const auto& frame) { return stored.places.contains(frame->record.id); };
  if (!IsFinished() && !stored.places.empty() && std::none_of(frames.begin(), frames.end(), placed))
    ForgetPixelPositions();
  places_->Restore(std::move(stored.places));
  if (stored.alerts) alerts_->Restore(*std::move(stored.alerts)), NoteAlerts();
  tracks_ = std::make_shared<const TrackRecords>(std::move(stored.tracks));
  TakeNotes();
  if (finish_ && finish_->notes_checksum == 0)
    finish_->notes_checksum = notes_checksum_;  // all that is known
  for (const auto& frame : frames) {
    const std::string& frame_id = frame->record.id;
    const auto known = stored.results.find(frame_id);
    Row row{known == stored.results.end() ? StoredResult{{frame_id}} : std::move(known->second), frame};
    row.result.excluded = stored.excluded.contains(frame_id);
    rows_.Add(std::move(row));
  }
  expected_ = rows_.size();
  // Finishing it again without the frames that were not kept would replace its stack with a shallower one.
  closed_ = IsFinished() && stored.results.size() > rows_.size();
  all_loadable_ = !closed_;

  if (frames.empty()) return;
  view_.partial = true;
  if (finish_) FallBackOnFinish();
  if (IsFinished()) return;
  if (stored.live) view_.live = std::move(stored.live->summary);
  // A crash may have come between a frame and its result, and earlier stored formats have no live results.
  const bool behind = !stored.live || stored.live->frames != frames.size();
  view_.rebuilding = behind || stored.live->rebuilding;
  view_.refining = resident_ = view_.rebuilding || stored.live->resident;
}

// The frames that defined the coordinates were not kept, so the next stack will have others.
void ObservationHistory::ForgetPixelPositions() {
  for (const std::string& key : photometry::NotesOfPixels(notes_)) {
    notes_.erase(key);
    context_.storage->Insist([id = id_, key](Index& index) { return index.SetNote(id, key, std::nullopt); });
    lost_coordinates_ = true;
  }
  if (lost_coordinates_)
    Log(LogLevel::kWarning, record_.log_fields(), "observation {}: {}", id_, kLostCoordinates);
}

// Once the live stack of a finished observation has gone, only the finished one's figures are kept.
void ObservationHistory::FallBackOnFinish() {
  view_.live = finish_->summary;
  view_.live.verdict = Verdict::kUnchecked, view_.live.doubts.clear();
  view_.rebuilding = resident_ = false;
}

bool ObservationHistory::Recorded() const {
  return !removed_ && all_loadable_ && context_.storage->mode() != SpoolMode::kTemporary;
}

void ObservationHistory::RecordLive(std::size_t first) {
  // A finishing stores its own results, which nothing older may follow into the index.
  if (!Recorded() || finishing_ || IsFinished() || rows_.size() == 0) return;
  LiveRecorder::News news{.live = LiveRecord{view_.live, rows_.size(), resident_, view_.rebuilding}};
  for (; first < rows_.size(); ++first) {
    const Row& row = rows_.all()[first];
    news.results[row.frame->record.id] = static_cast<const StoredResult&>(row);
  }
  recorder_->Post(std::move(news));
}

// False for a frame that it does not have.
bool ObservationHistory::Rewrite(const FrameResult& result) {
  const Row* row = rows_.Find(result.id);
  if (row && rows_.Rewrite(result)) LogOutcome(MakeFrameView(*row), view_.device);
  return row != nullptr;
}

void ObservationHistory::Take(const EngineReport& engine) {
  const std::uint64_t revision = Changed();
  const bool frame_is_back =
      !std::exchange(view_.has_latest_frame, engine.has_latest_frame) && engine.has_latest_frame;
  view_.live = engine.summary;
  view_.bounds = engine.bounds;
  view_.refining = engine.refining, view_.rebuilding = engine.rebuilding, view_.partial = engine.partial;
  resident_ = engine.resident, engine_problem_ = engine.problem;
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

// RecordLive takes places to the index too, but only while the frames are kept and it is unfinished.
void ObservationHistory::TakePlaces(const EngineReport& engine) {
  if (engine.new_places.empty()) return;
  const bool first = places_->Add(engine.new_places);
  if ((first || engine.rewritten) && !finishing_ && !removed_)
    context_.storage->Record([places = places_](Index& index) { return places->Store(index); });
}

void ObservationHistory::NoteAlerts() {
  const std::shared_ptr<const Alerts> alerts = alerts_->latest();
  view_.template_name = alerts->template_name;
  view_.candidates = static_cast<int>(std::ranges::count_if(alerts->candidates, &Alert::stands));
  view_.search_revision = revision_;
}

Outcome ObservationHistory::Append(const Arrival& arrival, FrameResult result, const EngineReport& engine) {
  std::lock_guard lock(mutex_);
  TakePlaces(engine);
  Take(engine);
  const Row& row =
      rows_.Add({{std::move(result), arrival.LatencySoFar(), arrival.raw->warnings}, arrival.frame, false});
  RecordLive(engine.rewritten ? 0 : rows_.size() - 1);
  return MakeOutcome(row);
}

void ObservationHistory::Update(const EngineReport& engine) {
  std::lock_guard lock(mutex_);
  TakePlaces(engine);
  if (engine.alerts && !removed_ && alerts_->Take(engine.alerts)) Changed(), NoteAlerts();
  const bool stored_state_changed = engine.stack_changed || engine.rewritten ||
                                    engine.resident != resident_ || engine.rebuilding != view_.rebuilding ||
                                    engine.summary.warnings != view_.live.warnings;
  if (stored_state_changed || engine.has_latest_frame != view_.has_latest_frame ||
      engine.refining != view_.refining || engine.partial != view_.partial || engine.bounds != view_.bounds ||
      engine.problem != engine_problem_) {
    Take(engine);
  }
  if (stored_state_changed) RecordLive(engine.rewritten ? 0 : rows_.size());
}

// Nothing is stored, so that a daemon that is stopping leaves its resident observations on record as such.
void ObservationHistory::NoteEvicted() {
  std::lock_guard lock(mutex_);
  Take({.summary = view_.live, .rebuilding = view_.rebuilding, .partial = true});
  if (IsFinished()) FallBackOnFinish();
}

void ObservationHistory::Overrule(const FrameResult& result) {
  std::lock_guard lock(mutex_);
  if (IsFinished() || !Rewrite(result)) return;
  view_.generation = Changed();
  if (Recorded() && !finishing_)
    recorder_->Post({.results = {{result.id, static_cast<const StoredResult&>(*rows_.Find(result.id))}}});
}

}  // namespace nightjar
