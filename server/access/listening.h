// Where the daemon listens, and how that is protected.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace nightjar {

struct Address {
  std::string host;     // as given; IPv6 is in brackets
  std::string numeric;  // what it resolves to, in the same form
  int port = 0;
  bool loopback = false;

  std::string BareHost() const {
    return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
  }
  std::string Text() const { return host + ':' + std::to_string(port); }
  std::string NumericText() const { return numeric + ':' + std::to_string(port); }
};

// "HOST:PORT" or "[IPV6]:PORT". The first leaves the host's name as it is.
absl::StatusOr<Address> ParseAddress(std::string_view text);
absl::StatusOr<Address> ResolveAddress(std::string_view text);

// PEM texts. All empty without TLS.
struct Tls {
  std::string certificate, key;
  std::string client_authority;  // when set, clients need a certificate that it signed

  bool enabled() const { return !certificate.empty(); }
};

}  // namespace nightjar
