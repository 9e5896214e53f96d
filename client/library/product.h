#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "nightjar/v1/observation.pb.h"

namespace nightjar::client {

struct Product {
  v1::ProductInfo info;
  std::string data;  // a FITS or PNG file
};

// One piece of a product on its way. After a retry, a product begins again at offset 0.
struct ProductPart {
  const v1::ProductInfo& info;
  std::uint64_t offset;
  std::string_view data;
  // Null unless the whole product lies in shared memory. A copy keeps `data` valid after the sink has
  // returned, on any thread, but the daemon sends no more frames while all its pieces of memory are held.
  std::shared_ptr<const void> owner;

  bool first() const { return offset == 0; }
  bool last() const { return offset + data.size() == info.size(); }
};

// An error ends the call.
using ProductSink = std::function<absl::Status(const ProductPart&)>;

// Joins the parts in memory.
ProductSink CollectProducts(std::function<void(Product)> on_product);

// Writes the parts as they come to a hidden file, which takes the name from `path_for` once it is whole.
// Without `overwrite`, a file of that name is AlreadyExists.
ProductSink SaveProducts(std::function<std::filesystem::path(const v1::ProductInfo&)> path_for,
                         bool overwrite);

}  // namespace nightjar::client
