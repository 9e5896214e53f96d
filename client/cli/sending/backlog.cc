#include "client/cli/sending/backlog.h"

#include <algorithm>
#include <utility>

#include "client/cli/output/console.h"
#include "pipeline/base/status.h"

namespace nightjar::cli {
namespace {

constexpr std::chrono::steady_clock::duration kFirstTrialPause = std::chrono::milliseconds(500),
                                              kLongestTrialPause = std::chrono::seconds(15);

}  // namespace

Backlog::Frame* Backlog::Find(const std::string& detector, const std::string& id) {
  std::map<std::string, Frame>& frames = queues_[detector].frames;
  const auto found = frames.find(id);
  return found == frames.end() ? nullptr : &found->second;
}

bool Backlog::Admit(const InputFile& file, const std::string& detector, const std::string& id) {
  const std::lock_guard lock(mutex_);
  Frame* frame = Find(detector, id);
  if (resending_) {
    if (!frame || frame->state != State::kDue) return false;
    frame->state = State::kSent;
    return true;
  }
  if (!file.locate || !file.problem.ok()) return true;
  Queue& queue = queues_[detector];
  if (!frame) frame = &queue.frames.emplace(id, Frame{.number = admitted_++}).first->second;
  frame->file = file;
  if (frame == queue.trial) return false;
  frame->state = queue.blocked ? State::kWaiting : State::kSent;
  queue.next_trial = {};
  return !queue.blocked;
}

bool Backlog::Holds(const std::string& detector, const std::string& id) {
  const std::lock_guard lock(mutex_);
  const Frame* frame = Find(detector, id);
  return frame && frame->state != State::kSent;
}

Backlog::Refusal Backlog::NoteRefused(const std::string& detector, const std::string& id) {
  const std::lock_guard lock(mutex_);
  Frame* frame = Find(detector, id);
  if (!frame) return Refusal::kFinal;
  Queue& queue = queues_[detector];
  frame->state = State::kWaiting;
  if (frame == queue.trial || !queue.blocked) {
    queue.pause = queue.blocked ? std::min(2 * queue.pause, kLongestTrialPause) : kFirstTrialPause;
    queue.next_trial = Clock::now() + queue.pause;
    queue.next = queue.blocked ? Next::kUntried : Next::kOldest;
    queue.trial = nullptr;
    queue.blocked = true;
  }
  return std::exchange(frame->refused, true) ? Refusal::kRepeated : Refusal::kFirst;
}

void Backlog::NoteSettled(const std::string& detector, const std::string& id) {
  const std::lock_guard lock(mutex_);
  const Frame* frame = Find(detector, id);
  if (!frame) return;
  Queue& queue = queues_[detector];
  if (frame == queue.trial) queue.trial = nullptr, queue.next = Next::kAll;
  queue.frames.erase(id);
}

std::vector<std::string> Backlog::TakeDue(Queue& queue) {
  if (!queue.blocked || queue.trial || (queue.next == Next::kOldest && Clock::now() < queue.next_trial))
    return {};
  std::map<std::uint64_t, std::string> waiting;
  for (const auto& [id, frame] : queue.frames) {
    if (frame.state == State::kWaiting) waiting.emplace(frame.number, id);
  }
  const Next next = std::exchange(queue.next, Next::kOldest);
  queue.blocked = !waiting.empty() && next != Next::kAll;
  std::vector<std::string> due;
  for (const auto& [number, id] : waiting) {
    Frame& frame = queue.frames.at(id);
    if (next == Next::kUntried && frame.refused) continue;
    frame.state = State::kDue;
    due.push_back(id);
    if (next == Next::kOldest) {
      queue.trial = &frame;
      break;
    }
  }
  return due;
}

absl::Status Backlog::Resend(const std::function<absl::Status(const InputFile&)>& send) {
  LookForMissing();
  std::map<std::string, std::vector<std::string>> due;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [detector, queue] : queues_) due[detector] = TakeDue(queue);
  }
  for (const auto& [detector, ids] : due) {
    for (const std::string& id : ids) NIGHTJAR_RETURN_IF_ERROR(SendIfDue(detector, id, send));
  }
  return absl::OkStatus();
}

absl::Status Backlog::SendIfDue(const std::string& detector, const std::string& id,
                                const std::function<absl::Status(const InputFile&)>& send) {
  std::unique_lock lock(mutex_);
  Frame* frame = Find(detector, id);
  if (!frame || frame->state != State::kDue) return absl::OkStatus();  // it went with another of its file
  InputFile file = frame->file;
  lock.unlock();
  if (const std::optional<std::string> path = file.locate()) {
    file.path = *path;
    resending_ = true;
    const absl::Status sent = send(file);
    resending_ = false;
    NIGHTJAR_RETURN_IF_ERROR(sent);
  }
  lock.lock();
  frame = Find(detector, id);
  if (!frame || frame->state != State::kDue) return absl::OkStatus();
  frame->state = State::kMissing;
  if (Queue& queue = queues_[detector]; frame == queue.trial) queue.trial = nullptr;
  PrintWarningOnce(file.path + " has changed or gone since it was refused, and cannot be sent again");
  return absl::OkStatus();
}

// A file may only have been in the middle of a move, or on a mount that was away.
void Backlog::LookForMissing() {
  if (Clock::now() < next_search_) return;
  next_search_ = Clock::now() + kLongestTrialPause;
  const std::lock_guard lock(mutex_);
  for (auto& [detector, queue] : queues_) {
    for (auto& [id, frame] : queue.frames) {
      if (frame.state == State::kMissing && frame.file.locate())
        frame.state = State::kWaiting, queue.blocked = true;
    }
  }
}

std::size_t Backlog::Count() {
  const std::lock_guard lock(mutex_);
  std::size_t count = 0;
  for (const auto& [detector, queue] : queues_)
    count +=
        std::ranges::count_if(queue.frames, [](const auto& one) { return one.second.state != State::kSent; });
  return count;
}

}  // namespace nightjar::cli
