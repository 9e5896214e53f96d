#include "server/base/change_feed.h"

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

void ChangeFeed::Note() {
  {
    std::lock_guard lock(mutex_);
    ++count_;
  }
  noted_.notify_one();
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
