#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace nightjar::client {

// $NIGHTJAR_SERVER, or else where nightjard listens unless told otherwise.
std::string DefaultAddress();
// The addresses in a list with commas, such as $NIGHTJAR_SERVER may hold. A client takes one. Text that
// begins with "unix:", "ipv4:" or "ipv6:" is one address of gRPC's, commas and all.
std::vector<std::string> SplitAddresses(const std::string& list);

// For a daemon with --tokens or --tls-certificate.
struct Credentials {
  std::string token;
  bool tls = false;
  // PEM text. Any of them turns TLS on.
  std::string authority;         // what signed the daemon's certificate; when empty, the system's are trusted
  std::string certificate, key;  // the client's own, for a daemon with --tls-client-ca
};

struct ClientOptions {
  std::string address = DefaultAddress();  // HOST:PORT
  // The detector that this client's calls are about, for a proxy to route by. When empty, it is the one that
  // a request names, if any. A Submitter, and a call that names only an observation, need it here.
  std::string detector;
  Credentials credentials;

  // Every call is repeated, with back-off, while the daemon is unavailable: for `connect_timeout` if it has
  // never answered, and otherwise for `patience`. Then the call fails as Unavailable.
  absl::Duration connect_timeout = absl::Seconds(10);
  absl::Duration patience = absl::InfiniteDuration();
  // Told the cause once for each outage, on any thread.
  std::function<void(const absl::Status&)> on_outage;

  // A stop request ends every call, now and later, as Cancelled.
  std::stop_token stop;

  // A daemon that gives no sign of life counts as unavailable too, but has at least this long to give one.
  absl::Duration least_to_answer = absl::Seconds(2);
};

}  // namespace nightjar::client
