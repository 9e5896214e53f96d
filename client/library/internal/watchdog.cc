#include "client/library/internal/watchdog.h"

#include <algorithm>

#include "nightjar/v1/reducer.grpc.pb.h"

namespace nightjar::client {
namespace {

constexpr absl::Duration kShortestQuiet = absl::Milliseconds(250), kLongestQuiet = absl::Seconds(10);
constexpr absl::Duration kLongestQuestion = absl::Seconds(20);

}  // namespace

Watchdog::Watchdog(Connection& connection, Attempt& attempt, std::string detector, absl::Duration waited)
    : connection_(connection),
      attempt_(attempt),
      detector_(std::move(detector)),
      silent_since_(Clock::now() - absl::ToChronoNanoseconds(waited)) {
  if (connection.options().least_to_answer == absl::InfiniteDuration()) {
    silent_since_.reset();
  } else {
    thread_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
  }
}

absl::Duration Watchdog::Stop() {
  thread_ = {};
  Heard();
  const bool watched = connection_.limit() < absl::InfiniteDuration();
  return silent_since_ && watched ? absl::FromChrono(Clock::now() - *silent_since_) : absl::ZeroDuration();
}

bool Watchdog::Heard() {
  const std::uint64_t answers = attempt_.answers();
  if (std::exchange(answers_, answers) == answers) return false;
  silent_since_.reset();
  return true;
}

void Watchdog::Watch(const std::stop_token& stop) {
  while (SleepFor(std::clamp(connection_.limit() / 10, kShortestQuiet, kLongestQuiet), stop)) {
    if (Heard() || connection_.limit() == absl::InfiniteDuration() || !StaysSilent(stop)) continue;
    gave_up_ = true;
    return attempt_.Cancel();
  }
}

bool Watchdog::StaysSilent(const std::stop_token& stop) {
  if (!silent_since_) silent_since_ = Clock::now();
  const auto left = [&] { return connection_.limit() - absl::FromChrono(Clock::now() - *silent_since_); };
  for (;;) {
    const absl::Status answer =
        Ask(std::max(std::min(left(), kLongestQuestion), connection_.options().least_to_answer), stop);
    // A daemon that is stopping takes no new connection, but may still end this call.
    if (absl::IsUnavailable(answer) || absl::IsCancelled(answer) || Heard()) return false;
    if (answer.ok()) connection_.NoteAnswer();
    if (!absl::IsDeadlineExceeded(answer)) {
      silent_since_.reset();
      return false;
    }
    if (left() <= absl::ZeroDuration()) return true;
  }
}

absl::Status Watchdog::Ask(absl::Duration timeout, const std::stop_token& stop) const {
  // The call's own connection may be full of frames that the daemon has no room for yet.
  Connection separate(connection_.options());
  Attempt question(separate, stop, detector_);
  question.context.set_deadline(std::chrono::system_clock::now() + absl::ToChronoNanoseconds(timeout));
  v1::GetStatusResponse unused;
  return FromGrpc(v1::Reducer::Stub(question.channel).GetStatus(&question.context, {}, &unused));
}

}  // namespace nightjar::client
