// Routes of the daemon's HTTP server.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"
#include "server/access/access.h"

namespace nightjar {

struct HttpRequest {
  std::string method;                          // a HEAD request arrives as GET
  std::string path;                            // percent-decoded
  std::map<std::string, std::string> query;    // percent-decoded
  std::map<std::string, std::string> headers;  // names in lower case
  std::string body;                            // at most 1 MiB
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  SharedBytes body;  // sent as it is, never compressed
  std::vector<std::pair<std::string, std::string>> headers;
  // In place of `body`, for one that is too large to hold: gives its next part, and an empty one at the end.
  // An error cuts the connection, so that the client does not take what it has for the whole.
  std::function<absl::StatusOr<SharedBytes>()> next_part;

  static HttpResponse Text(int status, std::string text);
  // The message, under the HTTP status that matches the code.
  static HttpResponse Error(const absl::Status& failure);
};

// A handler has its connection's thread to itself, and may block, as a long poll does.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

// Before a handler is called, the server has checked the token for the route's role, and refused requests
// that another site's page made: a foreign Origin, or a Host that is not one of this machine's names.
struct HttpRoute {
  std::string method;  // "GET", "POST", "PUT" or "DELETE"
  std::string path;    // exact, or a prefix when it ends in '*'; the longest match wins
  Role role = Role::kWatch;
  HttpHandler handler;
};

}  // namespace nightjar
