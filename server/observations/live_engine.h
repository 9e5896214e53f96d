#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "pipeline/engine/engine.h"
#include "server/observations/calibrations.h"
#include "server/observations/history.h"

namespace nightjar {

// An observation's part on its worker. The engine is built from the history when it is needed, and leaves
// the device when it is not. Only the worker may call it, but for the calls marked otherwise.
class LiveEngine final : public Resident, public std::enable_shared_from_this<LiveEngine> {
 public:
  LiveEngine(Context& context, std::shared_ptr<ObservationHistory> history,
             std::shared_ptr<Calibrations> calibrations);

  // Any thread.
  Worker& worker() const { return calibrations_->worker(); }
  Calibrations& calibrations() const { return *calibrations_; }
  void NoteWatched();
  // Brings the live stack back, and keeps refining it, as if it had just had a frame.
  void Resume();
  bool watched() const { return Clock::now() < watched_until_.load(); }
  // Its frames were not kept, so it must be finished before it can give up its memory.
  bool wants_finishing() const { return wants_finishing_; }

  Outcome Add(const Arrival& arrival);
  // The answer to a frame that has come before.
  Outcome Repeat(const Arrival& arrival);

  // The engine stays on the device while the result is held, which only the worker may do.
  absl::StatusOr<std::shared_ptr<Engine>> Get();
  // Whoever fetches one reduced frame will probably fetch more.
  void NoteFrameFetched() { frame_fetched_ = Clock::now(), released_ = false; }
  // After Get.
  absl::Status Exclude(const std::string& frame_id, bool excluded);
  // Whether refinement has still to give the live products the frames that they should have.
  bool lags() const { return last_whole_ || outdated_; }
  // One slice of refinement alone.
  absl::Status Refine();
  // Tells the history what the engine has done.
  void Publish();
  // The frames that the engine lacks, because their spool files could not be read.
  const std::map<std::string, FrameResult>& unreadable() const { return unreadable_; }
  // Refinement would only repeat the work of a finishing that is under way.
  std::atomic<bool> finishing = false;

  Urgency urgency() const override;
  absl::Status DoIdleSlice() override;
  bool Tidy() override;
  void MakeRoom() override;
  void Evict() override;

 private:
  absl::Status Conclude(absl::Status outcome, std::string_view work);
  absl::Status Build();
  void Enlist(const std::shared_ptr<KeptFrame>& frame, FrameInfo info);
  absl::StatusOr<FrameResult> Reduce(const Arrival& arrival);
  // For when the engine's stack is empty, and the observation's is not.
  void KeepFigures();
  StackSummary Summary() const;
  EngineReport Report();
  bool WantsRefinement() const;
  bool WantsSearch() const;
  void Release();
  void TidyFinished();

  Context& context_;
  const std::shared_ptr<ObservationHistory> history_;
  const std::shared_ptr<Calibrations> calibrations_;
  std::atomic<Clock::time_point> watched_until_ = Clock::time_point();
  std::atomic<bool> wants_finishing_ = false;

  std::shared_ptr<Engine> engine_;
  const CalibrationLibrary* library_ = nullptr;  // which the engine keeps alive
  std::map<std::string, FrameResult> unreadable_;
  // The figures of the stack that has left the device, while the engine's has only the frames that came
  // since.
  std::optional<StackSummary> last_whole_;
  bool outdated_ = false;  // such frames have come, or exclusions have changed, since the last refinement
  std::uint64_t seen_revision_ = 0, seen_generation_ = 0, seen_notes_ = 0;
  std::uint64_t turn_ = 0;  // the detector's, at the last frame
  bool live_ = false;       // it has had a live frame or an exclusion since it was last released
  bool released_ = false;
  unsigned idle_slices_ = 0;
  std::string refinement_problem_;
  Clock::time_point retry_after_, frame_fetched_;
};

}  // namespace nightjar
