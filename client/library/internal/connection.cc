#include "client/library/internal/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/library/internal/watchdog.h"

namespace nightjar::client {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(25), kLongestPause = absl::Seconds(2);

std::shared_ptr<grpc::ChannelCredentials> Transport(const Credentials& given) {
  if (!given.tls && (given.authority + given.certificate + given.key).empty())
    return grpc::InsecureChannelCredentials();
  // gRPC aborts when it is given a certificate's key without the certificate.
  const bool paired = !given.certificate.empty() && !given.key.empty();
  return grpc::SslCredentials({given.authority, paired ? given.key : "", paired ? given.certificate : ""});
}

std::shared_ptr<grpc::Channel> OpenChannel(const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // each client has a connection of its own
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // gRPC's own would hold on to the chunks
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // Despite its name, this is how long one try waits for a host that does not answer at all.
  const absl::Duration to_connect = std::clamp(options.connect_timeout, absl::Seconds(5), absl::Seconds(20));
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   static_cast<int>(absl::ToInt64Milliseconds(to_connect)));
  // Notices a daemon that vanished without closing the connection, even during a long exposure.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Products flow at full speed from their first byte.
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 << 20);
  return grpc::CreateCustomChannel(options.address, Transport(options.credentials), arguments);
}

std::string PercentEncoded(const std::string& text) {
  std::string encoded;
  for (const unsigned char c : text) {
    if (c < ' ' || c > '~') {
      encoded += {'%', "0123456789ABCDEF"[c >> 4], "0123456789ABCDEF"[c & 15]};
    } else {
      encoded += static_cast<char>(c);
    }
  }
  return encoded;
}

absl::Status Outage(const ClientOptions& options, absl::string_view cause) {
  return absl::UnavailableError(absl::StrCat("nightjard at ", options.address, " is unavailable: ", cause));
}

}  // namespace

std::string DefaultAddress() {
  const char* address = std::getenv("NIGHTJAR_SERVER");
  return address && *address ? address : "127.0.0.1:7470";
}

std::vector<std::string> SplitAddresses(const std::string& list) {
  if (list.starts_with("unix:") || list.starts_with("ipv4:") || list.starts_with("ipv6:")) return {list};
  std::vector<std::string> addresses = absl::StrSplit(list, ',', absl::SkipWhitespace());
  for (std::string& address : addresses) absl::StripAsciiWhitespace(&address);
  return addresses;
}

std::shared_ptr<grpc::Channel> Connection::channel() {
  const std::lock_guard lock(mutex_);
  // A channel that has failed keeps to a back-off of its own, and to the addresses that it first resolved.
  if (!channel_ || channel_->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE)
    channel_ = OpenChannel(options_);
  return channel_;
}

void Connection::Abandon(const std::shared_ptr<grpc::Channel>& channel) {
  const std::lock_guard lock(mutex_);
  if (channel_ == channel) channel_.reset();
}

Attempt::Attempt(Connection& connection, const std::stop_token& stop, const std::string& detector)
    : channel(connection.channel()),
      on_cancel_(cancellation(), [this] { context.TryCancel(); }),
      on_client_stop_(connection.options().stop, [this] { Cancel(); }),
      on_call_stop_(stop, [this] { Cancel(); }) {
  const std::string& route = connection.options().detector.empty() ? detector : connection.options().detector;
  if (!route.empty()) context.AddMetadata("x-nightjar-detector", PercentEncoded(route));
  const std::string& token = connection.options().credentials.token;
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + PercentEncoded(token));
}

absl::Status Retry::Run(const std::function<absl::Status(Attempt&)>& body) {
  if (const std::string& address = connection_.options().address; SplitAddresses(address).size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", address, "' is a list, and a client takes one address: a daemon's or a proxy's"));
  }
  for (;;) {
    const auto began = std::chrono::steady_clock::now();
    absl::Status status;
    absl::Duration silence;
    {
      Attempt attempt(connection_, stop_, detector_);
      Watchdog watchdog(connection_, attempt, detector_, waited_);
      status = body(attempt);
      silence = watchdog.Stop();
      if (watchdog.gave_up() && (absl::IsCancelled(status) || absl::IsUnavailable(status))) {
        connection_.Abandon(attempt.channel);
        return Outage(connection_.options(), "it does not answer");
      }
    }
    if (status.ok()) Progress();
    if (!status.ok() && Stopped()) return absl::CancelledError("interrupted");
    // A daemon that is shutting down cancels the calls that outlast its grace.
    if (!absl::IsUnavailable(status) && !absl::IsCancelled(status)) return status;
    const auto spent = failures_ > 0 || !connection_.has_answered()
                           ? absl::FromChrono(std::chrono::steady_clock::now() - began)
                           : silence;
    if (absl::Status paused = Pause(status, spent); !paused.ok()) return paused;
  }
}

void Retry::Progress() {
  connection_.NoteAnswer();
  failures_ = 0;
  waited_ = {};
}

absl::Status Retry::Pause(const absl::Status& cause, absl::Duration spent) {
  const ClientOptions& options = connection_.options();
  const absl::Status outage = Outage(options, cause.message());
  waited_ += spent;
  const absl::Duration left = connection_.limit() - waited_;
  if (left <= absl::ZeroDuration()) return outage;
  if (failures_ == 0 && options.on_outage) options.on_outage(outage);

  // The jitter keeps the clients of a restarted daemon from all coming back at once.
  std::random_device entropy;
  const absl::Duration pause =
      std::min(left, std::min(kLongestPause, kFirstPause * (1 << std::min(failures_, 10))) *
                         std::uniform_real_distribution(0.5, 1.0)(entropy));
  ++failures_;
  waited_ += pause;

  std::stop_source either;
  const auto forward = [&] { either.request_stop(); };
  const std::stop_callback on_client_stop(options.stop, forward), on_call_stop(stop_, forward);
  return SleepFor(pause, either.get_token()) ? absl::OkStatus() : absl::CancelledError("interrupted");
}

bool SleepFor(absl::Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(time), [] { return false; });
  return !stop.stop_requested();
}

absl::Status FromGrpc(const grpc::Status& status) {
  // A proxy whose daemon dies in mid-call ends the stream with no status. These are gRPC's words for that.
  if (status.error_code() == grpc::StatusCode::UNKNOWN || status.error_code() == grpc::StatusCode::INTERNAL) {
    for (const char* words : {"Stream removed", "No status received", "Received RST_STREAM"}) {
      if (status.error_message().starts_with(words)) return absl::UnavailableError("the stream was cut");
    }
  }
  if (status.error_code() == grpc::StatusCode::UNIMPLEMENTED && status.error_message().empty())
    return absl::UnimplementedError("the daemon is too old to have this call");
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace nightjar::client
