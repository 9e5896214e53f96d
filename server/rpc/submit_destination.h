#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/intake/intake.h"

namespace nightjar {

// All that a Submit stream needs of the daemon, so that it can be tested without one. Each member is like
// its namesake in Intake or SharedMemoryHub, and any of the stream's threads may call it.
struct SubmitDestination {
  Budget& queue;
  std::size_t queue_bytes;
  bool borrows;
  std::function<absl::StatusOr<std::shared_ptr<const Settings>>(std::string recipe, std::string instrument)>
      make_settings;
  std::function<absl::StatusOr<SharedBytes>(const std::string& token, std::uint64_t offset,
                                            std::uint64_t size)>
      slice;
  std::function<std::shared_ptr<std::byte>(std::size_t bytes)> allocate;
  std::function<void(Submission, const std::shared_ptr<Receipt>&)> submit;
  std::function<void(const FrameRecord&, const absl::Status& cause, Receipt&)> refuse;
};

}  // namespace nightjar
