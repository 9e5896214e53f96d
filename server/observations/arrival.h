// A frame on its way to a worker, and what comes back.
#pragma once

#include <memory>

#include "server/base/clock.h"
#include "server/storage/storage.h"
#include "server/views/views.h"

namespace nightjar {

struct Arrival {
  std::shared_ptr<KeptFrame> frame;
  std::shared_ptr<const RawFrame> raw;
  bool deferred = false;
  Clock::time_point began, received, decoded, started;

  // For a result that is ready now.
  Latency LatencySoFar() const;
};

struct Outcome {
  FrameView frame;
  absl::Status error;  // why the frame was not taken
  std::uint64_t revision = 0;
  int stacked_frames = 0;
  Rect stack_bounds;
};

FrameView ViewOf(const FrameRecord& record, FrameResult result, Latency latency = {});
FrameResult FailedResult(const std::string& id, const absl::Status& cause);
Outcome Refusal(const FrameRecord& record, const absl::Status& cause);
// Appends those that `result` lacks.
void AddWarnings(const std::vector<std::string>& warnings, FrameResult* result);

}  // namespace nightjar
