#pragma once

namespace nightjar {

// Where a frame's time went, in seconds. All 0 when that is not known.
struct Latency {
  double receive = 0, decode = 0, queue = 0, reduce = 0;
  double total = 0;  // from the frame's first message to its result
};

}  // namespace nightjar
