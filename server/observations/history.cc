// An observation's life, and what its users change. What is read of it is in history_views.cc, and what its
// engine reports in history_live.cc.
#include "server/observations/history.h"

#include <utility>

#include "pipeline/base/status.h"
#include "pipeline/instrument/grouping.h"
#include "pipeline/photometry/field_calibration.h"
#include "server/observations/nights.h"
#include "server/observations/product_notes.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostNotes = 1000, kMostKeyBytes = 200, kMostNoteBytes = 64 << 10;
}  // namespace

ObservationHistory::ObservationHistory(Context& context, ObservationRecord record)
    : context_(context),
      id_(record.id),
      revision_(context.first_revision + 1),
      places_(std::make_shared<FramePlaces>(id_)),
      alerts_(std::make_shared<AlertHistory>(*context.storage, id_, places_)),
      recorder_(std::make_shared<LiveRecorder>(*context.storage, id_, places_)),
      record_(std::move(record)),
      rows_(context.metrics) {}

std::uint64_t ObservationHistory::Changed() {
  const std::uint64_t revision = ++revision_;
  context_.changes.Note(id_);
  return revision;
}

void ObservationHistory::TakeNotes() {
  view_.zero_point = photometry::ZeroPointOf(notes_, recipe_.value_or(Recipe()));
  notes_checksum_ = ChecksumOfProductNotes(notes_, record_.kind);
  ++notes_revision_;
}

void ObservationHistory::Begin(const FrameRecord& first, const FrameInfo& info, const Kind& kind,
                               const Recipe& recipe, std::string device) {
  std::lock_guard lock(mutex_);
  recipe_ = recipe;
  view_.device = std::move(device);
  view_.kind = &kind, record_.kind = kind.name;
  TakeNotes();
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

std::future<absl::Status> ObservationHistory::SetExcluded(const std::string& frame_id, bool excluded) {
  std::lock_guard lock(mutex_);
  if (removed_) return context_.storage->Record(nullptr);
  if (rows_.SetExcluded(frame_id, excluded)) {
    ++exclusions_;
    last_change_ = Clock::now();
    if (finish_) finish_->current = false;
    view_.generation = Changed();
    view_.rebuilding = resident_ = true;
    RecordLive(rows_.size());
  }
  return context_.storage->Insist(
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
  RecordLive(0);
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
    std::vector<StoredResult> shown;
    for (const FrameResult& result : results) {
      if (const Row* row = rows_.Find(result.id)) shown.push_back(row->With(result));
    }
    recorder_->DropResults();
    std::future<absl::Status> stored = context_.storage->Record([&, record = record_](Index& index) {
      NIGHTJAR_RETURN_IF_ERROR(index.Put(record));
      NIGHTJAR_RETURN_IF_ERROR(places_->StoreAll(index));
      return index.PutFinish(id_, finish, shown);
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
    if (Rewrite(result)) report.frames.push_back(MakeFrameView(*rows_.Find(result.id)));
  }
  RecordLive(0);
  view_.generation = Changed();
  report.observation = MakeView();
  report.observation.stack = Annotated(finish.summary, true);
  lock.unlock();
  if (earlier) context_.storage->RemoveProducts(*earlier);
  return report;
}

absl::Status ObservationHistory::SetNotes(NoteChanges changes) {
  std::unique_lock lock(mutex_);
  NIGHTJAR_RETURN_IF_ERROR(CheckPresent());
  if (changes.empty()) return absl::OkStatus();
  Notes notes = notes_;
  for (const auto& [key, value] : changes) {
    notes.erase(key);
    if (!value) continue;
    if (key.size() > kMostKeyBytes || value->size() > kMostNoteBytes || notes.size() >= kMostNotes) {
      return absl::ResourceExhaustedError(
          fmt::format("an observation may have {} notes of {} bytes, with keys of {}", kMostNotes,
                      kMostNoteBytes, kMostKeyBytes));
    }
    notes[key] = *value;
  }
  notes_ = std::move(notes);
  TakeNotes();
  Changed();
  std::future<absl::Status> stored =
      context_.storage->Insist([id = id_, changes = std::move(changes), places = places_](Index& index) {
        for (const auto& [key, value] : changes) NIGHTJAR_RETURN_IF_ERROR(index.SetNote(id, key, value));
        return places->StoreAll(index);  // a mark rests on them
      });
  lock.unlock();
  return stored.get();
}

void ObservationHistory::SetTracks(TrackRecords tracks) {
  std::lock_guard lock(mutex_);
  tracks_ = std::make_shared<const TrackRecords>(std::move(tracks));
  if (Recorded()) recorder_->Post({.tracks = tracks_});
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
