#include "server/views/frame_log.h"

#include <array>

#include "server/base/log.h"

namespace nightjar {

void LogOutcome(const FrameView& frame, std::string_view device, bool refused) {
  // In the order of FrameStatus.
  constexpr std::array kOutcomes = {"stacked", "calibration", "rejected", "failed", "pending"};
  const FrameResult& result = frame.result;
  const LogFields fields = {.frame = result.id,
                            .path = frame.path,
                            .outcome = refused ? "refused" : kOutcomes[static_cast<int>(result.status)],
                            .detector = frame.detector,
                            .observation = frame.observation_id,
                            .workspace = frame.workspace,
                            .device = device};
  if (result.status == FrameStatus::kFailed) {
    Log(LogLevel::kWarning, fields, "frame {} failed: {}", result.id, result.reason);
  } else if (result.status == FrameStatus::kRejected) {
    Log(LogLevel::kInfo, fields, "frame {} is rejected: {}", result.id, result.reason);
  } else {
    Log(LogLevel::kDebug, fields, "frame {} of detector {} answered in {:.2f} ms", result.id, frame.detector,
        frame.latency.total * 1e3);
  }
}

}  // namespace nightjar
