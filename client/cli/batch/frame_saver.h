#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <future>

#include "client/library/product.h"

namespace nightjar::cli {

// Writes reduced frames. Those that come through shared memory each get a thread, since one thread fills the
// page cache several times slower than a GPU reduces. The daemon's pieces of memory bound their number.
class FrameSaver {
 public:
  using PathFor = std::function<std::filesystem::path(const v1::ProductInfo&)>;

  // With `compress`, those frames are compressed on their way, and CompressStaged has only to rename them.
  FrameSaver(PathFor path_for, bool compress);

  // How many pieces of shared memory to ask for.
  static int Pieces();
  // A ProductSink. An error may be an earlier frame's.
  absl::Status Take(const client::ProductPart& part);
  // Waits until all are written.
  absl::Status Flush();

 private:
  const PathFor path_for_;
  const bool compress_;
  const client::ProductSink save_chunks_;
  std::deque<std::future<absl::Status>> writing_;
};

}  // namespace nightjar::cli
