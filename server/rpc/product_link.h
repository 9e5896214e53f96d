#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "server/base/budget.h"
#include "server/base/system.h"

namespace nightjar {

// The memory through which one call gives products to a client on this host, as ProductLinkOffer in
// reducer.proto describes. Only that client ever sees it. Any thread.
class ProductLink {
 public:
  // `memory` is that of all links.
  ProductLink(std::size_t most_pieces, Budget& memory);

  // The client has connected.
  void Attach(Descriptor socket);
  bool attached() const { return socket() >= 0; }

  // Memory for the next product. It waits while every piece is taken, so products must ask in the order in
  // which they will be lent. Null when there is none to be had, or once `abandoned` says so.
  std::shared_ptr<std::byte> Allocate(std::size_t bytes, const std::function<bool()>& abandoned);
  // Hands over the piece at `start`. False if there is none, or the client has closed the link.
  bool Lend(const std::byte* start);

 private:
  struct Piece {
    std::shared_ptr<std::byte> memory;  // null for none
    std::size_t size = 0;
    Descriptor unsent = Descriptor();  // until the client has it
    bool taken = false;                // from Allocate until the client gives it back
  };

  int socket() const;
  // These need the mutex.
  std::shared_ptr<std::byte> TakeFreePiece(std::size_t bytes);
  Piece MakePiece(std::size_t bytes);
  // False once the client has closed the link.
  bool TakeBackPieces();

  Budget& memory_;
  mutable std::mutex mutex_;
  std::vector<Piece> pieces_;
  Descriptor socket_;
};

}  // namespace nightjar
