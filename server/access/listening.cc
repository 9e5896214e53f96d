#include "server/access/listening.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <charconv>
#include <memory>

#include "pipeline/base/status.h"

namespace nightjar {

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  Address address = {.host = std::string(text.substr(0, colon)), .port = -1};
  const char* end = text.data() + text.size();
  if (colon == std::string_view::npos || colon == 0 ||
      std::from_chars(text.data() + colon + 1, end, address.port).ptr != end || address.port < 0 ||
      address.port > 65535) {
    return BadInput("'{}' is not HOST:PORT", text);
  }
  return address;
}

absl::StatusOr<Address> ResolveAddress(std::string_view text) {
  NIGHTJAR_ASSIGN_OR_RETURN(Address address, ParseAddress(text));
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.BareHost().c_str(), nullptr, &hints, &found); error != 0) {
    return BadInput("'{}': {}", text, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  // Containers often name ::1 as localhost without having it.
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next) chosen = chosen->ai_next;
  std::array<char, NI_MAXHOST> numeric = {};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, numeric.data(), numeric.size(), nullptr, 0,
              NI_NUMERICHOST);
  address.numeric = chosen->ai_family == AF_INET ? numeric.data() : fmt::format("[{}]", numeric.data());
  address.loopback = address.numeric.starts_with("127.") || address.numeric == "[::1]";
  return address;
}

}  // namespace nightjar
