#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/observations/alert_history.h"
#include "server/observations/arrival.h"
#include "server/observations/context.h"
#include "server/observations/engine_report.h"
#include "server/observations/frame_rows.h"
#include "server/observations/live_recorder.h"
#include "server/views/views.h"

namespace nightjar {

// What is known of an observation whether or not it is on a device, and its record in the index. Any thread.
class ObservationHistory {
 public:
  // How far the observation had got when a finishing began.
  struct Mark {
    std::size_t frames = 0;
    std::uint64_t exclusions = 0;
  };

  ObservationHistory(Context& context, ObservationRecord record);
  // After a restart, before it is shared.
  void Restore(StoredObservation stored, const std::vector<std::shared_ptr<KeptFrame>>& frames);

  // Before Restore, for one that was in memory earlier in this run.
  void ResumeAt(std::uint64_t revision) { revision_ = revision; }

  const std::string& id() const { return id_; }
  std::uint64_t revision() const { return revision_; }
  ObservationRecord record() const;
  ObservationView View() const;
  std::vector<FrameView> Frames(std::size_t first, std::size_t most) const;
  std::vector<std::shared_ptr<KeptFrame>> KeptFrames() const;
  // An empty id means the latest.
  absl::StatusOr<std::shared_ptr<KeptFrame>> FindFrame(const std::string& frame_id) const;
  Outcome OutcomeOf(const FrameRecord& frame) const;
  std::optional<Recipe> recipe() const;
  const Kind* kind() const;  // null before the first frame
  Places places() const { return places_->All(); }
  const AlertHistory& alerts() const { return *alerts_; }
  std::optional<FinishRecord> finish() const;
  bool finished() const;
  bool closed() const;  // it takes no more frames
  // Whether it could be rebuilt from the spool.
  bool all_loadable() const;
  // Whether its live stack is being refined unasked, or was when the last daemon stopped.
  bool resident() const;
  double QuietSeconds() const;

  // Fills in what the first frame tells.
  void Begin(const FrameRecord& first, const FrameInfo& info, const Kind& kind, const Recipe& recipe,
             std::string device);
  // Counts a frame that is on its way to the worker, which opens the observation again.
  absl::Status Expect(absl::Time received, bool loadable);
  // What to store together with a frame.
  Storage::Recorder WithFrame() const;
  Outcome Append(const Arrival& arrival, FrameResult result, const EngineReport& engine);
  void Update(const EngineReport& engine);
  // The live products have left the device. Their figures stay.
  void NoteEvicted();
  void Overrule(const FrameResult& result);
  std::future<absl::Status> SetExcluded(const std::string& frame_id, bool excluded);

  Mark mark() const;
  void SetFinishing(bool finishing);
  // A revision that nothing else has, for a stack that is about to be committed.
  std::uint64_t NextRevision();
  absl::StatusOr<FinishReport> CommitFinish(Mark mark, FinishRecord finish,
                                            const std::vector<FrameResult>& results);

  Notes notes() const;
  // Grows when they change.
  std::uint64_t notes_revision() const { return notes_revision_; }
  // See ChecksumOfProductNotes.
  std::uint64_t notes_checksum() const { return notes_checksum_; }
  absl::Status SetNotes(NoteChanges changes);
  std::shared_ptr<const TrackRecords> tracks() const;
  void SetTracks(TrackRecords tracks);

  // Makes a finished observation refuse frames, because its live stack is about to go for good.
  bool CloseIfFinished();
  // Takes it out of the index, with `frames`, which may include some that are still on their way.
  std::future<absl::Status> Remove(std::vector<std::shared_ptr<KeptFrame>> frames);
  // NotFound once it is removed.
  absl::Status CheckPresent() const;

 private:
  using Row = FrameRows::Row;

  static constexpr const char* kLostCoordinates =
      "its earlier frames were not kept, so marks and star positions that were given by pixel are dropped: "
      "give them again";

  // All of these need the mutex.
  std::uint64_t Changed();
  bool IsFinished() const { return finish_ && finish_->current; }
  bool IsAt(Mark mark) const { return expected_ == mark.frames && exclusions_ == mark.exclusions; }
  bool Rewrite(const FrameResult& result);
  void Take(const EngineReport& engine);
  void TakePlaces(const EngineReport& engine);
  void NoteAlerts();
  bool Recorded() const;
  // Stores the live stack's figures, with the results from row `first` on.
  void RecordLive(std::size_t first);
  void FallBackOnFinish();
  void TakeNotes();
  ZeroPoint CurrentZeroPoint() const;
  void ForgetPixelPositions();
  bool ProductsLackNotes() const;
  StackSummary Annotated(StackSummary summary, bool finished) const;
  FrameView MakeFrameView(const Row& row) const;
  ObservationView MakeView() const;
  Outcome MakeOutcome(const Row& row) const;

  Context& context_;
  const std::string id_;
  std::atomic<std::uint64_t> revision_;
  std::atomic<std::uint64_t> notes_revision_ = 1, notes_checksum_ = 0;
  std::atomic<bool> removed_ = false;
  // These are shared with the changes that wait in the journal.
  const std::shared_ptr<FramePlaces> places_;
  const std::shared_ptr<AlertHistory> alerts_;
  const std::shared_ptr<LiveRecorder> recorder_;

  mutable std::mutex mutex_;
  ObservationRecord record_;
  ObservationView view_;  // the parts that neither `record_` nor `finish_` holds
  std::optional<Recipe> recipe_;
  std::optional<FinishRecord> finish_;
  FrameRows rows_;
  Notes notes_;
  std::shared_ptr<const TrackRecords> tracks_ = std::make_shared<TrackRecords>();
  std::string engine_problem_;
  std::size_t expected_ = 0;  // rows, and frames on their way
  std::uint64_t exclusions_ = 0;
  bool resident_ = false, finishing_ = false, all_loadable_ = true, closed_ = false,
       lost_coordinates_ = false;
  Clock::time_point last_change_ = Clock::now();
};

}  // namespace nightjar
