#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <thread>

#include "client/library/internal/connection.h"

namespace nightjar::client {

// Keeps one try of a call to the client's time-outs, since gRPC waits 20 s or more for a silent peer. A call
// may rightly be quiet for hours, so it has no deadline. Instead, the daemon is asked for a sign of life
// whenever the call has been quiet for a tenth of its limit, and the try is cancelled if none comes.
class Watchdog {
 public:
  // `waited` is how much of the limit earlier tries have used up.
  Watchdog(Connection& connection, Attempt& attempt, std::string detector, absl::Duration waited);

  // Gives the time for which the daemon is known to have been silent.
  absl::Duration Stop();
  // After Stop.
  bool gave_up() const { return gave_up_; }

 private:
  using Clock = std::chrono::steady_clock;

  void Watch(const std::stop_token& stop);
  // Asks until the daemon answers, or the limit has passed.
  bool StaysSilent(const std::stop_token& stop);
  absl::Status Ask(absl::Duration timeout, const std::stop_token& stop) const;
  // Whether the call has had an answer since this was last asked.
  bool Heard();

  Connection& connection_;
  Attempt& attempt_;
  const std::string detector_;
  std::optional<Clock::time_point> silent_since_;
  std::uint64_t answers_ = 0;
  bool gave_up_ = false;
  std::jthread thread_;  // last, since it uses the rest
};

}  // namespace nightjar::client
