#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace nightjar {

// Tells watchers that something has changed. A thread of its own wakes them, at most 100 times a second, so
// that a worker pays the same for fifty watchers as for none.
class ChangeFeed {
 public:
  ChangeFeed();
  ~ChangeFeed();

  void Note();
  // The count of changes, once it differs from `seen`, the time is up, or the feed has stopped.
  std::uint64_t Wait(std::uint64_t seen, std::chrono::milliseconds timeout) const;
  void Stop();

 private:
  mutable std::mutex mutex_;
  std::condition_variable noted_;
  mutable std::condition_variable announced_;
  std::uint64_t count_ = 1;
  bool stopped_ = false;
  std::thread announcer_;
};

}  // namespace nightjar
