#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/library/internal/descriptor.h"

namespace nightjar::cli {

// A nightjard for one batch, with a temporary folder. It ends with this object, or with this process.
class PrivateDaemon {
 public:
  // Returns at once, so that the caller can work while the daemon starts. `device` and `catalog` may be
  // empty.
  static absl::StatusOr<std::unique_ptr<PrivateDaemon>> Start(const std::string& device,
                                                              std::optional<int> threads,
                                                              const std::string& catalog);
  ~PrivateDaemon();

  // Waits until it listens. It prints the cause of a failure itself.
  absl::StatusOr<std::string> AwaitAddress();
  // If it has ended, an error that says how.
  absl::Status CheckRunning(bool wait = false);
  // Returns at once, so that the caller can work while the system takes back its memory and its device.
  void Kill() const;

 private:
  PrivateDaemon() = default;

  std::filesystem::path folder_;
  pid_t process_ = 0;
  client::Descriptor output_;
};

}  // namespace nightjar::cli
