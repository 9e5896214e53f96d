#include "server/observations/arrival.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar {

Latency Arrival::LatencySoFar() const {
  const Clock::time_point now = Clock::now();
  return {.receive = SecondsBetween(began, received),
          .decode = SecondsBetween(received, decoded),
          .queue = SecondsBetween(decoded, started),
          .reduce = SecondsBetween(started, now),
          .total = SecondsBetween(began, now)};
}

FrameView ViewOf(const FrameRecord& record, FrameResult result, Latency latency) {
  result.id = record.id;
  return {.result = std::move(result),
          .workspace = record.workspace,
          .detector = record.detector,
          .observation_id = record.observation_id,
          .path = record.path,
          .type = record.type,
          .start = record.start,
          .exposure = record.exposure,
          .received = record.received,
          .latency = latency};
}

FrameResult FailedResult(const std::string& id, const absl::Status& cause) {
  return {.id = id, .status = FrameStatus::kFailed, .reason = MessageOf(cause)};
}

Outcome Refusal(const FrameRecord& record, const absl::Status& cause) {
  Outcome outcome = {ViewOf(record, FailedResult(record.id, cause)), cause};
  outcome.frame.observation_id.clear();
  return outcome;
}

void AddWarnings(const std::vector<std::string>& warnings, FrameResult* result) {
  for (const std::string& warning : warnings) {
    if (std::find(result->warnings.begin(), result->warnings.end(), warning) == result->warnings.end()) {
      result->warnings.push_back(warning);
    }
  }
}

}  // namespace nightjar
