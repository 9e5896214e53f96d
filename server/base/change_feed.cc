#include "server/base/change_feed.h"

#include <utility>

#include "server/base/system.h"

namespace nightjar {

ChangeFeed::ChangeFeed() {
  announcer_ = std::thread([this] {
    NameThisThread("announcer");
    for (std::uint64_t announced = 0;;) {
      {
        std::unique_lock lock(mutex_);
        noted_.wait(lock, [&] { return stopped_ || count_ != announced; });
        if (stopped_) return;
        announced = count_;
      }
      announced_.notify_all();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
}

ChangeFeed::~ChangeFeed() {
  Stop();
  announcer_.join();
}

void ChangeFeed::Note(const std::string& observation_id) {
  constexpr std::size_t kMostRemembered = 1024;
  std::unique_lock lock(mutex_);
  ++count_;
  if (!observation_id.empty()) {
    ids_.erase(std::exchange(last_change_[observation_id], count_));
    ids_[count_] = observation_id;
  }
  if (ids_.size() > kMostRemembered) {
    const auto oldest = ids_.extract(ids_.begin());
    remembered_after_ = oldest.key();
    last_change_.erase(oldest.mapped());
  }
  lock.unlock();
  noted_.notify_one();
}

std::optional<std::vector<std::string>> ChangeFeed::ChangedAfter(std::uint64_t seen) const {
  std::lock_guard lock(mutex_);
  if (seen < remembered_after_ || seen > count_) return std::nullopt;
  std::vector<std::string> changed;
  for (auto entry = ids_.upper_bound(seen); entry != ids_.end(); ++entry) changed.push_back(entry->second);
  return changed;
}

std::uint64_t ChangeFeed::Wait(std::uint64_t seen, std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  announced_.wait_for(lock, timeout, [&] { return stopped_ || count_ != seen; });
  return count_;
}

void ChangeFeed::Stop() {
  std::lock_guard lock(mutex_);
  stopped_ = true;
  noted_.notify_all();
  announced_.notify_all();
}

}  // namespace nightjar
