#pragma once

#include "absl/status/statusor.h"

namespace nightjar {

// Long work in slices of about one frame, so that a worker can answer new frames between them. It must
// not outlive its observation. Dropping it cancels it.
class Job {
 public:
  virtual ~Job() = default;
  // Does one slice. True when the job is done.
  virtual absl::StatusOr<bool> Advance() = 0;
  absl::Status RunToEnd();
};

}  // namespace nightjar
