// The thread that owns a device, and the order in which it does things.
//
// Frames go first, taking turns by detector. Background tasks (finishing, downloads, the page's tiles) and
// due refinement fill the gaps, and get a small share of the time when there are no gaps. Work that is merely
// useful waits for a quiet spell.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/backend/device.h"
#include "server/base/clock.h"

namespace nightjar {

// Something with state on a device. Only its worker calls these.
class Resident {
 public:
  enum class Urgency { kNone, kUseful, kDue };

  virtual ~Resident() = default;
  virtual Urgency urgency() const = 0;
  virtual absl::Status DoIdleSlice() = 0;
  // About once a second. False when it has left the device.
  virtual bool Tidy() = 0;
  // Frees what can be rebuilt, because the device is full.
  virtual void MakeRoom() = 0;
  virtual void Evict() = 0;
};

struct FrameTask {
  std::string detector;
  SharedBytes pixels;  // to prefetch; may be empty
  std::function<void()> run;
};

struct BackgroundTask {
  // True when done. It is also destroyed on the worker.
  std::function<absl::StatusOr<bool>()> slice;
  // When set, slices wait while it is false. It must not block.
  std::function<bool()> ready;
};

class Worker {
 public:
  // `on_failure` is called once, on the worker, when a GPU can no longer be trusted.
  Worker(std::unique_ptr<Device> device, std::function<void(const absl::Status&)> on_failure);
  ~Worker();

  // Any thread.

  Device& device() const { return *device_; }
  std::size_t queued_frames() const { return queued_frames_; }
  bool failed() const { return failed_; }
  double busy_seconds() const { return busy_seconds_; }

  // Always runs, even on a failed device. Not after Stop.
  void PostFrame(FrameTask task);
  void Post(std::function<absl::Status()> work);
  // Waits for the task. Meanwhile it calls `attend` now and then, and after each slice of a task with
  // `ready`; an error from `attend` cancels the task.
  absl::Status Run(BackgroundTask task, const std::function<absl::Status()>& attend = {});
  absl::Status Call(const std::function<absl::Status()>& work);
  // Has the worker look at its residents again.
  void Wake();
  // Answers the queued frames, fails the tasks and evicts the residents.
  void Stop();

  // Only on the worker.

  void Enrol(std::shared_ptr<Resident> resident);
  void MakeRoom(const Resident* spared);
  // Passes on an outcome of the engine, having noticed if it says that the device has failed.
  absl::Status Judge(absl::Status outcome);

 private:
  struct Running;
  struct Lane {
    std::deque<FrameTask> tasks;
    bool prefetched = false;  // the first task's pixels
  };

  void Loop();
  bool RunFrame();
  bool RunTaskSlice();
  bool RunIdleSlice(Resident::Urgency least);
  bool RunBackgroundSlice();
  void Conclude(const std::shared_ptr<Running>& running, absl::Status outcome);
  bool Enqueue(std::shared_ptr<Running> running);

  const std::unique_ptr<Device> device_;
  const std::function<void(const absl::Status&)> on_failure_;
  std::atomic<std::size_t> queued_frames_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<double> busy_seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Lane> lanes_;  // none is empty; the first is next
  std::list<std::shared_ptr<Running>> tasks_;
  bool woken_ = false, stopping_ = false;

  // The worker's own.
  std::list<std::shared_ptr<Resident>> residents_;
  Clock::time_point last_frame_;
  unsigned background_turn_ = 0;

  std::thread thread_;
};

}  // namespace nightjar
