#include "server/scheduling/worker.h"

#include <algorithm>

#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/base/system.h"

namespace nightjar {
namespace {

using namespace std::chrono_literals;

// While frames are waiting, they get this many times the time of everything else.
constexpr int kFrameShare = 15;
constexpr auto kQuietSpell = 500ms;
constexpr auto kTidyInterval = 1s;

absl::Status Stopping() {
  return absl::UnavailableError("the daemon is stopping");
}

}  // namespace

// The flags and the outcome belong to the worker's mutex.
struct Worker::Running {
  BackgroundTask task;
  std::condition_variable changed;
  bool advanced = false, cancelled = false, done = false;
  absl::Status outcome;
};

Worker::Worker(std::unique_ptr<Device> device, std::function<void(const absl::Status&)> on_failure)
    : device_(std::move(device)), on_failure_(std::move(on_failure)) {
  thread_ = std::thread([this] { Loop(); });
}

Worker::~Worker() {
  Stop();
}

void Worker::Stop() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  Wake();
  if (thread_.joinable()) thread_.join();
}

void Worker::Wake() {
  {
    std::lock_guard lock(mutex_);
    woken_ = true;
  }
  changed_.notify_one();
}

void Worker::PostFrame(FrameTask task) {
  {
    std::lock_guard lock(mutex_);
    auto lane = std::find_if(lanes_.begin(), lanes_.end(), [&](const Lane& other) {
      return other.tasks.front().detector == task.detector;
    });
    if (lane == lanes_.end()) lane = lanes_.emplace(lanes_.end());
    lane->tasks.push_back(std::move(task));
    ++queued_frames_;
    woken_ = true;
  }
  changed_.notify_one();
}

bool Worker::Enqueue(std::shared_ptr<Running> running) {
  {
    std::lock_guard lock(mutex_);
    if (stopping_) return false;
    tasks_.push_back(std::move(running));
    woken_ = true;
  }
  changed_.notify_one();
  return true;
}

void Worker::Post(std::function<absl::Status()> work) {
  auto running = std::make_shared<Running>();
  running->task.slice = [work = std::move(work)]() -> absl::StatusOr<bool> {
    NIGHTJAR_RETURN_IF_ERROR(work());
    return true;
  };
  Enqueue(std::move(running));
}

absl::Status Worker::Call(const std::function<absl::Status()>& work) {
  return Run({[&]() -> absl::StatusOr<bool> {
    NIGHTJAR_RETURN_IF_ERROR(work());
    return true;
  }});
}

absl::Status Worker::Run(BackgroundTask task, const std::function<absl::Status()>& attend) {
  const auto running = std::make_shared<Running>();
  running->task = std::move(task);
  if (!Enqueue(running)) return Stopping();

  std::unique_lock lock(mutex_);
  for (;;) {
    running->changed.wait_for(lock, kPatience, [&] { return running->done || running->advanced; });
    running->advanced = false;
    const bool done = running->done;
    if (done && !running->outcome.ok()) return running->outcome;
    lock.unlock();
    const absl::Status attended = attend ? attend() : absl::OkStatus();
    if (done) return attended;
    lock.lock();
    running->cancelled = !attended.ok();
    woken_ = true;
    changed_.notify_one();
    if (running->cancelled) {
      running->changed.wait(lock, [&] { return running->done; });  // the slice may refer to our caller
      return attended;
    }
  }
}

void Worker::Loop() {
  NameThisThread("worker");
  Clock::time_point background_due, tidy_due;
  for (;;) {
    const Clock::time_point now = Clock::now();
    if (now >= tidy_due) {
      if (!failed_) residents_.remove_if([](const auto& resident) { return !resident->Tidy(); });
      tidy_due = now + kTidyInterval;
    }
    bool worked = false;
    if (queued_frames_ == 0 || now >= background_due) {
      worked = RunBackgroundSlice();
      const Clock::time_point after = Clock::now();
      background_due = after + (after - now) * kFrameShare;
    }
    worked |= RunFrame();
    if (worked) busy_seconds_ += SecondsBetween(now);

    std::unique_lock lock(mutex_);
    if (stopping_ && lanes_.empty() && tasks_.empty()) break;
    if (!worked) changed_.wait_for(lock, kQuietSpell / 2, [&] { return woken_; });
    woken_ = false;
  }
  for (const auto& resident : residents_) resident->Evict();
  residents_.clear();
}

bool Worker::RunFrame() {
  FrameTask task;
  std::vector<SharedBytes> uploads;
  {
    std::lock_guard lock(mutex_);
    if (lanes_.empty()) return false;
    Lane& lane = lanes_.front();
    task = std::move(lane.tasks.front());
    lane.tasks.pop_front();
    --queued_frames_;
    const bool prefetched = std::exchange(lane.prefetched, false);
    if (lane.tasks.empty()) {
      lanes_.pop_front();
    } else {
      lanes_.splice(lanes_.end(), lanes_, lanes_.begin());
    }
    if (!lanes_.empty()) {
      // This frame's upload must not queue behind the next one's.
      if (!prefetched) uploads.push_back(task.pixels);
      uploads.push_back(lanes_.front().tasks.front().pixels);
      lanes_.front().prefetched = true;
    }
  }
  for (const SharedBytes& pixels : uploads) {
    if (failed_ || pixels.bytes.empty()) continue;
    const absl::Status begun = CatchingDeviceErrors([&] {
      device_->Prefetch(pixels);
      return absl::OkStatus();
    });
    Judge(begun).IgnoreError();  // without room now, the frame is uploaded in its turn
  }
  task.run();
  last_frame_ = Clock::now();
  return true;
}

bool Worker::RunBackgroundSlice() {
  // Background tasks have somebody waiting, but endless tasks must not leave a stack provisional.
  if (++background_turn_ % 4 == 0 && RunIdleSlice(Resident::Urgency::kDue)) return true;
  if (RunTaskSlice()) return true;
  const bool quiet = queued_frames_ == 0 && Clock::now() - last_frame_ >= kQuietSpell;
  return RunIdleSlice(quiet ? Resident::Urgency::kUseful : Resident::Urgency::kDue);
}

bool Worker::RunTaskSlice() {
  std::shared_ptr<Running> running;
  absl::Status refusal;
  {
    std::lock_guard lock(mutex_);
    const auto next = std::find_if(tasks_.begin(), tasks_.end(), [&](const auto& other) {
      return stopping_ || failed_ || other->cancelled || !other->task.ready || other->task.ready();
    });
    if (next == tasks_.end()) return false;
    running = std::move(*next);
    tasks_.erase(next);
    if (stopping_ || failed_ || running->cancelled) refusal = Stopping();
  }
  const absl::StatusOr<bool> done =
      refusal.ok() ? CatchingDeviceErrors(std::ref(running->task.slice)) : refusal;
  if (!done.ok() || *done) {
    Conclude(running, done.status());
    return true;
  }
  std::lock_guard lock(mutex_);
  if (running->task.ready) {
    running->advanced = true;
    running->changed.notify_one();
  }
  tasks_.push_back(std::move(running));
  return true;
}

void Worker::Conclude(const std::shared_ptr<Running>& running, absl::Status outcome) {
  running->task = {};
  if (absl::IsResourceExhausted(outcome)) MakeRoom(nullptr);
  outcome = Judge(std::move(outcome));
  std::lock_guard lock(mutex_);
  running->outcome = std::move(outcome);
  running->done = true;
  running->changed.notify_one();
}

bool Worker::RunIdleSlice(Resident::Urgency least) {
  if (failed_) return false;
  auto chosen = residents_.end();
  Resident::Urgency most = Resident::Urgency::kNone;
  for (auto resident = residents_.begin(); resident != residents_.end(); ++resident) {
    if (const Resident::Urgency urgency = (*resident)->urgency(); urgency > most) {
      most = urgency;
      chosen = resident;
    }
  }
  if (most < least) return false;
  residents_.splice(residents_.end(), residents_, chosen);
  const absl::Status outcome = (*chosen)->DoIdleSlice();
  if (absl::IsResourceExhausted(outcome)) MakeRoom(chosen->get());
  Judge(outcome).IgnoreError();  // the resident has reported it
  return true;
}

void Worker::Enrol(std::shared_ptr<Resident> resident) {
  if (std::find(residents_.begin(), residents_.end(), resident) != residents_.end()) return;
  residents_.push_back(std::move(resident));
}

void Worker::MakeRoom(const Resident* spared) {
  Log(LogLevel::kWarning, {.device = device_->name()},
      "{} is out of memory: releasing the live stacks that can be rebuilt", device_->name());
  for (const auto& resident : residents_) {
    if (resident.get() != spared) resident->MakeRoom();
  }
}

absl::Status Worker::Judge(absl::Status outcome) {
  // The CPU has no state that an error could spoil.
  if (!absl::IsInternal(outcome) || device_->name() == "cpu") return outcome;
  if (!failed_.exchange(true)) on_failure_(outcome);
  return absl::UnavailableError(fmt::format("{} has failed: {}", device_->name(), MessageOf(outcome)));
}

}  // namespace nightjar
