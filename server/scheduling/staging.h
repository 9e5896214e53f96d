#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "server/scheduling/worker.h"

namespace nightjar {

// Host memory for every worker's frames, pinned by one card. When that card gives none, ordinary memory
// stands in: otherwise a sound frame would be refused or left out of its stack, or a sound card get the
// blame. Any thread.
class Staging {
 public:
  explicit Staging(Device& device) : device_(device) {}

  // The device's own worker, which is to hear of its failure.
  void ReportTo(Worker& worker) { worker_ = &worker; }

  // Throws when the host has no memory of either kind.
  std::shared_ptr<std::byte> Allocate(std::size_t bytes);
  // Null if it cannot be pinned.
  std::shared_ptr<void> Pin(std::span<const std::byte> memory);

 private:
  Device& device_;
  const std::unique_ptr<Device> host_ = MakeCpuDevice(1);
  std::atomic<Worker*> worker_ = nullptr;  // null again once it has been told
  std::atomic<bool> warned_ = false;
};

}  // namespace nightjar
