// The other daemons of a cluster, which the operator names, and which this one asks on a page's behalf.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/access/listening.h"
#include "server/http/http.h"

namespace nightjar {

struct SiblingOptions {
  std::vector<std::string> addresses;       // HOST:PORT
  std::string certificate, key, authority;  // paths. With a certificate of its own, a daemon speaks only TLS
  // Clients need a certificate here, so the daemon may show its own for them. Otherwise it would lend that to
  // clients that have none.
  bool mutual = false;
  bool insecure = false;  // allows plain HTTP beyond loopback
};

// Any thread. It holds no token and no connection.
class Siblings {
 public:
  static absl::StatusOr<Siblings> Make(SiblingOptions options);

  std::size_t size() const { return addresses_.size(); }
  std::string NameOf(std::size_t sibling) const { return addresses_[sibling].Text(); }

  // The body of a GET with the path, the query and the token of `request`, so that a sibling allows only what
  // it would allow that client. It waits a few seconds at most. Any failure is Unavailable, and names the
  // sibling.
  absl::StatusOr<std::string> Get(std::size_t sibling, const HttpRequest& request) const;

 private:
  SiblingOptions options_;
  std::vector<Address> addresses_;
};

}  // namespace nightjar
