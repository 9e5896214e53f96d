#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "server/base/system.h"
#include "server/storage/trailer.h"

namespace nightjar {

using HostAllocator = std::function<std::shared_ptr<std::byte>(std::size_t)>;

// A frame as the client sent it.
struct Payload {
  SharedBytes bytes;
  std::string cards;  // of bare pixels, one a line
};

// One file for each frame, named by its number: the submitted bytes, the cards of bare pixels, and a trailer.
// A file of stored format 1 has its trailer in a sidecar file instead.
class Spool {
 public:
  static constexpr std::int64_t kFilesInFolder = 1000;  // the index's triggers have it too
  static constexpr std::int64_t kProbeNumber = 0;       // of a file that only tries the disk
  // Threads. One fills the page cache slower than a fast disk empties it.
  static constexpr std::size_t kMostWriters = 8;

  explicit Spool(const std::filesystem::path& data_folder);

  // Files that are written, but not yet known to be on the disk. Flushing several at once overlaps them.
  class Unflushed {
   public:
    absl::Status Flush();

   private:
    friend class Spool;
    std::mutex mutex_;  // among the writers
    std::vector<std::pair<std::filesystem::path, Descriptor>> files_;
    std::set<std::filesystem::path> folders_;
  };

  // For the journal, which may write different numbers at once, but removes nothing meanwhile. Without
  // `unflushed`, the file is left to the page cache. An earlier file of that number is set aside unless it
  // holds the same frame.
  absl::Status Write(const Trailer& trailer, const Payload& payload, Unflushed* unflushed);
  void Remove(std::int64_t number);
  absl::Status FlushRemovals(const std::vector<std::int64_t>& numbers) const;

  // Any thread. DataLoss when the file is missing or fails its checksum.
  absl::StatusOr<Payload> Read(const FrameRecord& frame, const HostAllocator& allocate) const;
  // Unchecked, and free until touched: for headers.
  absl::StatusOr<Payload> Map(const FrameRecord& frame) const;
  // Read's verdict.
  absl::Status Verify(const FrameRecord& frame) const;
  // Unavailable when the file cannot be read, and DataLoss when it does not say what it holds.
  absl::StatusOr<Trailer> TrailerOf(std::int64_t number) const;

  // Moves a stray to the path of the number that its trailer, or else its name, gives. It replaces no file.
  absl::StatusOr<std::int64_t> PutInPlace(const std::filesystem::path& stray);

  // That a file's or folder's name begins with; -1 without one.
  static std::int64_t NumberInName(std::string_view name);
  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path PathOf(std::int64_t number) const;
  std::filesystem::path SidecarOf(std::int64_t number) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace nightjar
