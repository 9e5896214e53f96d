#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <vector>

namespace nightjar {

// Calls `work` with each number below `count`, on the caller's thread and others of its own. For work that
// waits on a disk, which would hold up TBB's threads.
inline void SideBySide(std::size_t count, std::size_t most_threads,
                       const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t k = next++; k < count; k = next++) work(k);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count, most_threads))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace nightjar
