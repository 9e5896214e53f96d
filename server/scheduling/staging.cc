#include "server/scheduling/staging.h"

#include "pipeline/backend/errors.h"
#include "server/base/log.h"

namespace nightjar {

std::shared_ptr<std::byte> Staging::Allocate(std::size_t bytes) {
  try {
    return device_.AllocateHost(bytes);
  } catch (const OutOfDeviceMemory& error) {
    if (!warned_.exchange(true))
      Log(LogLevel::kWarning, "pinned memory has run out, so some uploads will be slower: {}", error.what());
  } catch (const DeviceError& error) {
    // An idle worker would not find out by itself.
    if (Worker* worker = worker_.exchange(nullptr))
      worker->Post([cause = std::string(error.what())] { return absl::InternalError(cause); });
  }
  return host_->AllocateHost(bytes);
}

std::shared_ptr<void> Staging::Pin(std::span<const std::byte> memory) try {
  return device_.Pin(memory);
} catch (const std::exception& error) {
  Log(LogLevel::kWarning, "shared memory cannot be pinned, so its uploads will be slower: {}", error.what());
  return nullptr;
}

}  // namespace nightjar
