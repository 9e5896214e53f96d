#include "pipeline/engine/job.h"

#include "pipeline/base/status.h"

namespace nightjar {

absl::Status Job::RunToEnd() {
  while (true) {
    NIGHTJAR_ASSIGN_OR_RETURN(const bool done, Advance());
    if (done) return absl::OkStatus();
  }
}

}  // namespace nightjar
