#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/calibration/library.h"
#include "server/observations/arrival.h"
#include "server/observations/context.h"
#include "server/scheduling/worker.h"

namespace nightjar {

// A standard star's frame is kept twice, in its observation and as a calibration, since retention may need
// either for longer. This is the id of the second.
inline std::string IdAsStandard(const std::string& id) {
  return id + " (as a standard)";
}

// The calibration library of one detector in one workspace, rebuilt when it is needed. The index has each
// frame's header and how it was judged, so rebuilding reads none of a year's frames. Only the worker may call
// it.
class Calibrations final : public Resident, public std::enable_shared_from_this<Calibrations> {
 public:
  // A frame, and what the library made of it.
  struct Judged {
    std::shared_ptr<KeptFrame> frame;
    std::string header;  // see stored_header.h; empty when it cannot be read
    FrameStatus status;
  };

  Calibrations(Context& context, Worker& worker, std::string workspace, std::string detector)
      : context_(context),
        worker_(worker),
        workspace_(std::move(workspace)),
        detector_(std::move(detector)) {}

  Worker& worker() const { return worker_; }  // any thread
  // Grows whenever the masters may have changed. Any thread.
  std::uint64_t revision() const { return revision_; }

  // Makes the library ahead of the first frame, but no master.
  void Preload();
  Outcome Add(const Arrival& arrival);
  // The answer to a frame that has come before.
  Outcome Repeat(const Arrival& arrival) { return Answer(arrival); }
  // The library is made anew without them.
  void Forget(const std::vector<std::shared_ptr<KeptFrame>>& frames);
  // Keeps a frame that is excluded from its observation from serving as a standard, or lets it again.
  void Withhold(const std::string& science_id, bool withheld);
  absl::StatusOr<std::shared_ptr<CalibrationLibrary>> Library();
  // The same, once the frames that would calibrate these are known to be sound. A damaged one is left out.
  absl::StatusOr<std::shared_ptr<CalibrationLibrary>> LibraryFor(const std::vector<FrameInfo>& frames,
                                                                 const Recipe& recipe);
  // In order of arrival.
  absl::StatusOr<std::vector<Judged>> JudgedFrames();
  // The checksums, by id, of those that are in a master and have not been found damaged since.
  std::map<std::string, std::uint64_t> SoundFrames() const;
  // A master that was made without a damaged frame would stay so after that frame is submitted again.
  void ForgetDamagedMasters();

  // Counts the detector's changes of observation, so that each can tell how far back it has fallen.
  std::uint64_t turn = 0;

  Urgency urgency() const override;
  absl::Status DoIdleSlice() override;
  bool Tidy() override;
  void MakeRoom() override;
  void Evict() override { library_.reset(); }

 private:
  struct Entry {
    std::shared_ptr<KeptFrame> frame;
    Judgement judgement;
    FrameStatus status = FrameStatus::kPending;  // in the latest library
  };
  // Resolving one parses its text, and a year's frames have only a few.
  using Recipes = std::map<std::tuple<const Settings*, std::string, bool>, absl::StatusOr<Recipe>>;

  // False once a frame has come with the spool off.
  bool CanRebuild() const;
  absl::Status LoadEntries();
  absl::Status Build();
  // False if it has to be read.
  bool Recall(CalibrationLibrary& library, Recipes& recipes, Entry& entry);
  // A bad frame is no error: its result says so.
  absl::StatusOr<FrameResult> Offer(CalibrationLibrary& library, std::shared_ptr<const RawFrame> raw,
                                    Entry& entry);
  void Remember(Entry& entry, Judgement judgement);
  // False if one of them is not as it was judged, which voids its judgement.
  absl::StatusOr<bool> ReadUnread(const std::vector<const StoredFrame*>& frames);
  Outcome Answer(const Arrival& arrival);

  Context& context_;
  Worker& worker_;
  const std::string workspace_, detector_;
  std::map<std::int64_t, Entry> entries_;                 // by number
  bool has_entries_ = false;                              // of earlier runs
  absl::flat_hash_map<std::string_view, Entry*> unread_;  // in this run, by id
  std::set<std::string> withheld_;                        // ids
  std::shared_ptr<CalibrationLibrary> library_;
  std::atomic<std::uint64_t> revision_ = 0;
  bool asked_for_ = false;
  Clock::time_point last_used_, retry_after_;
};

}  // namespace nightjar
