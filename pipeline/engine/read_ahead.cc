#include "pipeline/engine/read_ahead.h"

#include <algorithm>

namespace nightjar {

std::size_t ReadAhead::Depth(std::size_t pixels) {
  // One thread reads and checks a frame in about ten times what a GPU takes for a pass over it.
  constexpr std::size_t kMostFrames = 12, kMostPixels = 64 << 20;
  return std::clamp<std::size_t>(kMostPixels / std::max<std::size_t>(pixels, 1), 1, kMostFrames);
}

void ReadAhead::Start(const StoredFrame& frame) {
  if (frame.is_on_disk && !reads_.contains(frame.id) && frame.is_on_disk())
    reads_.emplace(frame.id, std::async(std::launch::async, frame.load));
}

ReadAhead::Loaded ReadAhead::Take(const StoredFrame& frame) {
  auto read = reads_.extract(frame.id);
  return read ? read.mapped().get() : frame.load();
}

}  // namespace nightjar
