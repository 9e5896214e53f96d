#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace nightjar {

inline constexpr int kLeastBlankRun = 12;  // pixels

// Programs that resample often write 0 where they have no data, or a number such as -9999. Noise never gives
// such a run.
inline void UndefineBlanks(std::span<float> row) {
  const auto may_be_blank = [](float value) { return value == 0 || value <= -999; };
  for (auto start = row.begin(); (start = std::find_if(start, row.end(), may_be_blank)) != row.end();) {
    const auto end = std::find_if(start, row.end(), [blank = *start](float value) { return value != blank; });
    if (end - start >= kLeastBlankRun) std::fill(start, end, NAN);
    start = end;
  }
}

}  // namespace nightjar
