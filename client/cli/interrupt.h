#pragma once

#include <stop_token>

namespace nightjar::cli {

// From the first call on, SIGINT and SIGTERM request a stop of this token, so that a command can clean up.
// The same signal a second time ends the process.
std::stop_token Interruption();

// Sleeps, and gives false if it was interrupted.
bool SleepUnlessInterrupted(double seconds, const std::stop_token& interruption = Interruption());

}  // namespace nightjar::cli
