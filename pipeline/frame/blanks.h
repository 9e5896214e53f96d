#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace nightjar {

inline constexpr int kLeastBlankRun = 12;  // pixels

// Programs that resample often write 0 where they have no data. Noise never gives such a run.
inline void UndefineBlanks(std::span<float> row) {
  for (auto start = row.begin(); (start = std::find(start, row.end(), 0.F)) != row.end();) {
    const auto end = std::find_if(start, row.end(), [](float value) { return value != 0; });
    if (end - start >= kLeastBlankRun) std::fill(start, end, NAN);
    start = end;
  }
}

}  // namespace nightjar
