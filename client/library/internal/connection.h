// The channel to one daemon, and the rules for trying again.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "client/library/options.h"

namespace nightjar::client {

class Connection {
 public:
  explicit Connection(ClientOptions options) : options_(std::move(options)) {}

  const ClientOptions& options() const { return options_; }
  std::shared_ptr<grpc::Channel> channel();
  // Later calls get another channel. Those under way keep this one.
  void Abandon(const std::shared_ptr<grpc::Channel>& channel);

  // From the daemon's first word on, calls wait for `patience` and not for `connect_timeout`.
  void NoteAnswer() { has_answered_ = true; }
  bool has_answered() const { return has_answered_; }
  // For how long the daemon may be away.
  absl::Duration limit() const { return has_answered_ ? options_.patience : options_.connect_timeout; }

 private:
  const ClientOptions options_;
  std::atomic<bool> has_answered_ = false;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

// One try of a call. The client's stop token cancels it, and so does `stop`.
class Attempt {
 public:
  // `detector` stands in for the client's own, if that is empty.
  Attempt(Connection& connection, const std::stop_token& stop = {}, const std::string& detector = "");

  // Any thread may call these.
  void Cancel() { cancelled_.request_stop(); }
  std::stop_token cancellation() const { return cancelled_.get_token(); }
  void NoteAnswer() { ++answers_; }
  std::uint64_t answers() const { return answers_; }

  const std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;

 private:
  std::stop_source cancelled_;
  std::atomic<std::uint64_t> answers_ = 0;
  std::stop_callback<std::function<void()>> on_cancel_, on_client_stop_, on_call_stop_;
};

// The back-off of one call over all its tries.
class Retry {
 public:
  explicit Retry(Connection& connection, std::stop_token stop = {}, std::string detector = "")
      : connection_(connection), stop_(std::move(stop)), detector_(std::move(detector)) {}

  // Calls `body` until it gives anything but Unavailable, or patience runs out.
  absl::Status Run(const std::function<absl::Status(Attempt&)>& body);
  // The call got somewhere, so the next failure is a new outage. Not at the same time as a pause of Run.
  void Progress();

 private:
  absl::Status Pause(const absl::Status& cause, absl::Duration spent);
  bool Stopped() const { return stop_.stop_requested() || connection_.options().stop.stop_requested(); }

  Connection& connection_;
  const std::stop_token stop_;
  const std::string detector_;
  int failures_ = 0;       // in this outage
  absl::Duration waited_;  // summed from a steady clock, which a jump of the date cannot upset
};

// False when `stop` cuts it short.
bool SleepFor(absl::Duration time, const std::stop_token& stop);

absl::Status FromGrpc(const grpc::Status& status);

}  // namespace nightjar::client
