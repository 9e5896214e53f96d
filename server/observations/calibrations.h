#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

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

// The calibration library of one detector in one workspace, rebuilt from the spool when it is needed.
// Once it is shared, only the worker may call it.
class Calibrations final : public Resident, public std::enable_shared_from_this<Calibrations> {
 public:
  // A frame, and what the library made of it.
  struct Judged {
    std::shared_ptr<KeptFrame> frame;
    std::optional<FrameInfo> info;  // absent when it cannot be read
    FrameStatus status;
  };

  Calibrations(Context& context, Worker& worker) : context_(context), worker_(worker) {}

  Worker& worker() const { return worker_; }  // any thread
  // Grows whenever the masters may have changed. Any thread.
  std::uint64_t revision() const { return revision_; }

  void Adopt(std::shared_ptr<KeptFrame> frame);
  Outcome Add(const Arrival& arrival);
  // The answer to a frame that has come before.
  Outcome Repeat(const Arrival& arrival);
  // The library is made anew without them.
  void Forget(const std::vector<std::shared_ptr<KeptFrame>>& frames);
  // Keeps a frame that is excluded from its observation from serving as a standard, or lets it again.
  void Withhold(const std::string& science_id, bool withheld);
  absl::StatusOr<std::shared_ptr<CalibrationLibrary>> Library();
  // In order of arrival. It reads the frames only if no library has yet been made of them.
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
    FrameResult result;
    std::optional<FrameInfo> info;
    bool in_library = false;
  };

  // A bad frame is no error: its result says so.
  absl::Status Offer(CalibrationLibrary& library, std::shared_ptr<const RawFrame> raw, Entry* entry);
  Outcome Answer(const Arrival& arrival, Entry* entry);

  Context& context_;
  Worker& worker_;
  std::map<std::int64_t, Entry> entries_;  // by number
  std::set<std::string> withheld_;         // ids
  std::shared_ptr<CalibrationLibrary> library_;
  std::atomic<std::uint64_t> revision_ = 0;
  Clock::time_point last_used_, retry_after_;
};

}  // namespace nightjar
