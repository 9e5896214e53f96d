#pragma once

#include <stop_token>

#include "absl/status/status.h"

namespace nightjar::cli {

// From the first call on, SIGINT and SIGTERM request a stop of this token, so that a command can clean up.
// The same signal a second time ends the process.
std::stop_token Interruption();

// Cancelled once that has happened.
absl::Status CheckInterruption();

// Sleeps, and gives false if it was interrupted.
bool SleepUnlessInterrupted(double seconds, const std::stop_token& interruption = Interruption());

}  // namespace nightjar::cli
