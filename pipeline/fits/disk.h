// Whole files on disk. A path means just what it says: there is no file-name syntax.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"

namespace nightjar {

// Of a recipe, a profile or a configuration file; and of other text that a user names, such as a list of
// tokens.
inline constexpr std::size_t kMostTomlBytes = 256 << 10, kMostTextFileBytes = 16 << 20;

// Errors name the path.
absl::StatusOr<SharedBytes> ReadFile(const std::filesystem::path& path);
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);
// Refuses a longer file without reading it.
absl::StatusOr<std::string> ReadShortText(const std::filesystem::path& path, std::size_t most_bytes);
// Costs nothing until the bytes are touched. Only for finished files: touching a mapped file that has
// since shrunk raises SIGBUS.
absl::StatusOr<SharedBytes> MapFile(const std::filesystem::path& path);

struct WriteOptions {
  bool overwrite = false;  // otherwise an existing file is AlreadyExists
  bool sync = false;       // the file and its name are on the disk before the call returns
};

// A file beside `path` that takes its name at Commit, so that nobody sees half a file. Dropped before that,
// it leaves nothing behind. Nor does a killed process, but on a file system where it needs a hidden name
// meanwhile.
class PendingFile {
 public:
  PendingFile(std::filesystem::path path, const WriteOptions& options);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  // The first failure is kept for Commit.
  void Write(std::size_t offset, std::span<const std::byte> bytes);
  absl::Status Commit();

 private:
  std::filesystem::path path_, temporary_;
  WriteOptions options_;
  int descriptor_ = -1;
  int error_ = 0;  // errno
};

// Through a PendingFile.
absl::Status WriteFile(const std::filesystem::path& path, std::span<const std::byte> bytes,
                       const WriteOptions& options = {});

// Whether the name ends in .fits, .fit, .fts, .fz or .gz, in any case, and is not hidden. Archives and
// packed logs (.tar.gz, .log.gz) are not.
bool IsFitsName(const std::filesystem::path& path);
// The name without its folder and those suffixes: "n0031" for "raw/n0031.fits.gz".
std::string FitsStem(const std::filesystem::path& path);

}  // namespace nightjar
