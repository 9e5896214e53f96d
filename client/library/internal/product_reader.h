#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/library/internal/descriptor.h"
#include "client/library/product.h"
#include "nightjar/v1/reducer.pb.h"

namespace nightjar::client {

// Tells each chunk of one stream its product and its place in it.
class ProductReader {
 public:
  // Does nothing when the daemon is on another host, which then goes on sending chunks.
  void Accept(const v1::ProductLinkOffer& offer);
  // The part lasts as long as the chunk, and until the next call.
  absl::StatusOr<ProductPart> Next(const v1::ProductChunk& chunk);

 private:
  struct Mapping {
    std::shared_ptr<const char> memory;
    std::size_t size = 0;
  };

  absl::StatusOr<ProductPart> TakeShared();

  v1::ProductInfo info_;
  std::uint64_t offset_ = 0;
  std::shared_ptr<const Descriptor> link_ = std::make_shared<Descriptor>();
  std::map<int, Mapping> pieces_;  // by number
};

}  // namespace nightjar::client
