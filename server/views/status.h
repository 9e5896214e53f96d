// The state of the daemon as a whole.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "pipeline/backend/device.h"

namespace nightjar {

struct WorkerStatus {
  std::string device, description;
  MemoryUse memory;
  std::size_t queued_frames = 0;
  std::vector<std::string> detectors;
  double busy_seconds = 0;
};

struct DaemonStatus {
  bool healthy = true;
  std::vector<std::string> problems;
  double uptime = 0;  // seconds
  std::vector<WorkerStatus> workers;
  bool durable = false;
  std::uint64_t queued_bytes = 0, cache_bytes = 0, spool_bytes = 0, disk_free_bytes = 0, disk_total_bytes = 0;
  std::size_t open_observations = 0, finished_observations = 0, watchers = 0;
  std::map<std::string, int> device_failures;  // by name, with the sound devices
  bool reload_failed = false;
};

}  // namespace nightjar
