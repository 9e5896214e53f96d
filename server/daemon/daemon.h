#pragma once

#include <functional>
#include <string_view>

#include "gpu/devices.h"
#include "gpu/monitor.h"
#include "pipeline/kinds/kinds.h"
#include "server/core/extension.h"

namespace nightjar {

// What the program adds to the daemon.
struct DaemonParts {
  std::function<absl::StatusOr<OpenedDevice>(std::string_view name, int cpu_threads)> open_device;
  // The rest may be absent.
  std::function<void(Extensions&)> extend;
  std::function<absl::StatusOr<GpuMonitor>()> open_gpu_monitor;
  std::function<absl::Status(std::string_view name)> check_device_name;
  Kinds kinds = BuiltInKinds();
};

// Serves until SIGTERM or SIGINT, drains, and ends the process. Call it before any thread has started.
[[noreturn]] void RunDaemon(int argc, char** argv, const DaemonParts& parts);

}  // namespace nightjar
