#pragma once

#include <functional>
#include <utility>

#include "pipeline/frame/frame.h"

namespace nightjar {

// Has the frame and its later copies call `tell` whenever they cannot be read, on the thread that tried.
inline void OnFailedLoad(StoredFrame& frame, std::function<void()> tell) {
  if (!frame.load) return;
  frame.load = [load = std::move(frame.load), tell = std::move(tell)] {
    auto raw = load();
    if (!raw.ok()) tell();
    return raw;
  };
}

}  // namespace nightjar
