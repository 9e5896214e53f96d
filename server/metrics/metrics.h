// Every metric of the daemon. docs/operating.md has the table. Any thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "pipeline/backend/gpu_reading.h"
#include "server/views/status.h"
#include "server/views/views.h"

namespace nightjar {

class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Once for each frame, when it has an outcome.
  void CountOutcome(FrameStatus status);
  // A frame that was not taken, by the cause.
  void CountRefusal(absl::StatusCode cause);
  // A frame that has failed after it was counted under another outcome.
  void CountLost();
  void CountFailedFinishing();
  void CountDuplicate();
  void CountUnstored();
  void CountReceived(std::size_t bytes);
  // In these two, a private workspace speaks for a detector only until the shared one has.
  void NoteArrival(const std::string& detector, const std::string& workspace, absl::Time received);
  void ObserveLiveFrame(const FrameView& frame);
  void ObserveStoring(double seconds);
  void ObserveFinishing(double seconds);

  std::map<std::string, std::uint64_t> FramesByOutcome() const;
  // In Prometheus's text format.
  std::string Render(const DaemonStatus& status, const std::vector<GpuReading>& gpus) const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace nightjar
