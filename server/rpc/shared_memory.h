#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"
#include "server/base/budget.h"
#include "server/base/clock.h"
#include "server/base/system.h"
#include "server/rpc/product_link.h"

namespace nightjar {

// Takes memory from clients on this host, as ShareMemory in reducer.proto describes. The kernel passes the
// descriptor, so a client can share only what it has open itself, and the token ties that to a caller whom
// gRPC has let in. The same socket leads clients to their ProductLinks. Any thread.
class SharedMemoryHub {
 public:
  static constexpr std::size_t kLargestPiece = std::size_t{4} << 30;
  // Called with each new piece; the result is dropped before the piece is unmapped.
  using Pinner = std::function<std::shared_ptr<void>(std::span<const std::byte>)>;

  // `pin` may be null.
  static absl::StatusOr<std::unique_ptr<SharedMemoryHub>> Start(Pinner pin);
  ~SharedMemoryHub();

  const std::string& socket_name() const { return socket_name_; }
  absl::StatusOr<std::string> NewToken();
  // Unavailable for an unknown token.
  absl::StatusOr<SharedBytes> Slice(const std::string& token, std::uint64_t offset, std::uint64_t size) const;

  // A client that sends the token is attached to the link, for as long as that lasts.
  std::pair<std::string, std::shared_ptr<ProductLink>> NewLink(std::size_t most_pieces);

 private:
  struct Connection {
    Descriptor socket;
    Clock::time_point accepted = Clock::now();
    std::string token;  // empty until it has given its memory
  };

  SharedMemoryHub() = default;
  void Serve();
  // False when the connection is over.
  bool Attend(Connection& connection);
  std::shared_ptr<ProductLink> TakeLink(const std::string& token);
  absl::Status Take(const std::string& token, const Descriptor& memory);

  std::string socket_name_;
  Descriptor listener_, stop_;
  Pinner pin_;
  Budget mapped_{4 * kLargestPiece};
  Budget for_products_{kLargestPiece};

  mutable std::mutex mutex_;
  std::map<std::string, Clock::time_point> offers_;  // tokens, with when they expire
  std::map<std::string, SharedBytes> pieces_;
  std::map<std::string, std::weak_ptr<ProductLink>> links_;  // that wait for their clients

  std::thread thread_;
};

}  // namespace nightjar
