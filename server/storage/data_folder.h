// The entries of a data folder, and what the daemon and a backup both do to one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/base/system.h"

namespace nightjar {

inline constexpr const char *kIndexFile = "index.sqlite", *kSpoolFolder = "spool", *kStacksFolder = "stacks",
                            *kSetAsideFolder = "set-aside", *kLockFile = "nightjar.lock";
// There from a daemon's start until its clean stop. It holds the index's count of starts.
inline constexpr const char* kRunningFile = "running";
// Left by a daemon that found its index damaged, so that the next start checks all of it.
inline constexpr const char* kDamagedIndexFile = "index-damaged";
// A backup has one of these two. The first takes the second's name once the backup has been whole.
inline constexpr const char *kIncompleteBackupFile = "backup-incomplete", *kBackupFile = "backup-complete";

bool Exists(const std::filesystem::path& path);
absl::Status MakeFolder(const std::filesystem::path& folder);
// Makes the folder too. The lock goes with the process, however that ends.
absl::StatusOr<Descriptor> LockFolder(const std::filesystem::path& folder);
// Makes a file's contents, or a folder's entries, durable.
absl::Status SyncPath(const std::filesystem::path& path);
// At any depth and relative to `folder`, without hidden files, which are still being written.
std::vector<std::filesystem::path> FilesUnder(const std::filesystem::path& folder);
// Of all those files.
std::uint64_t BytesUnder(const std::filesystem::path& folder);

// These two remove the half-written files that a killed process left, so the caller holds the folder's lock.
// The first gives the names that are not hidden, in no order, and is many times as quick as FilesUnder.
absl::StatusOr<std::vector<std::string>> TidyAndList(const std::filesystem::path& folder);
void TidyAtAnyDepth(const std::filesystem::path& folder);

// A new folder under set-aside/, for files that must be neither used nor lost. It is made with the first of
// them, and they keep the paths that they had in the data folder. Nothing ever removes or replaces a file
// there. For one thread.
class SetAside {
 public:
  explicit SetAside(const std::filesystem::path& data_folder);

  const std::filesystem::path& folder() const { return folder_; }
  // Moves the file, to its own name if `name` is empty.
  absl::Status Take(const std::filesystem::path& file, const std::string& name = "") const;
  // Leaves the file in place, and makes a durable second one with these contents.
  absl::Status Copy(const std::filesystem::path& file, std::span<const std::byte> contents) const;

 private:
  // A free name, in a folder that exists.
  absl::StatusOr<std::filesystem::path> PlaceFor(const std::filesystem::path& file) const;

  std::filesystem::path data_folder_, folder_;
};

}  // namespace nightjar
