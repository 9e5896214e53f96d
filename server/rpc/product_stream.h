#pragma once

#include <functional>

#include "server/observations/observation_host.h"
#include "server/rpc/messages.h"
#include "server/rpc/product_link.h"

namespace nightjar {

// A stream whose messages can carry products.
struct ProductStream {
  // Sends a message with `chunk`, to which it adds `data`. False once the call is over.
  std::function<bool(const v1::ProductChunk& chunk, const SharedBytes& data)> write_chunk;
  Abandoned abandoned;
  std::shared_ptr<ProductLink> link;  // for reduced frames; null unless the client asked for one

  bool shares() const { return link && link->attached(); }
};

absl::Status ClientGone();
absl::Status CheckPreviewSize(unsigned size);

// With its bytes, in the link's memory if there is one. The two functions go around the taking of that
// memory.
ProductFile EncodedFor(const ProductStream& stream, ProductFile file,
                       const std::function<void()>& await_turn = {},
                       const std::function<void()>& end_turn = {});
absl::Status SendProduct(const ProductStream& stream, v1::ProductKind kind, const std::string& observation_id,
                         const ProductFile& file);
// The same as CSV or compressed, if `request` says so.
absl::Status SendAsAsked(const ProductStream& stream, v1::ProductKind kind, const std::string& observation_id,
                         const v1::FetchProductRequest& request, ProductFile file);
// Makes and sends any kind but MASTER.
absl::Status SendProductOf(ObservationHost& observation, const v1::FetchProductRequest& request,
                           const ProductStream& stream);

}  // namespace nightjar
