#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace nightjar {

// Tells watchers that something has changed. A thread of its own wakes them, at most 100 times a second, so
// that a worker pays the same for fifty watchers as for none.
class ChangeFeed {
 public:
  ChangeFeed();
  ~ChangeFeed();

  // Of an observation that was opened, changed or removed; without an id, of anything else.
  void Note(const std::string& observation_id = "");
  // The ids that were noted after the count was `seen`, in the order of their last changes. Only the latest
  // are remembered, so this is nullopt for one who has fallen far behind, or has seen nothing (0).
  std::optional<std::vector<std::string>> ChangedAfter(std::uint64_t seen) const;
  // The count of changes, once it differs from `seen`, the time is up, or the feed has stopped.
  std::uint64_t Wait(std::uint64_t seen, std::chrono::milliseconds timeout) const;
  void Stop();

 private:
  mutable std::mutex mutex_;
  std::condition_variable noted_;
  mutable std::condition_variable announced_;
  std::uint64_t count_ = 1;
  std::map<std::uint64_t, std::string> ids_;                    // by the count at their last change
  std::unordered_map<std::string, std::uint64_t> last_change_;  // the other way
  std::uint64_t remembered_after_ = 1;
  bool stopped_ = false;
  std::thread announcer_;
};

}  // namespace nightjar
