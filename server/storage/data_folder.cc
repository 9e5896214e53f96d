#include "server/storage/data_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <thread>

#include "absl/time/clock.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"

namespace nightjar {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  return access(path.c_str(), F_OK) == 0;
}

absl::Status MakeFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format("{}: {}", folder.string(), error.message()));
}

absl::StatusOr<Descriptor> LockFolder(const fs::path& folder) {
  NIGHTJAR_RETURN_IF_ERROR(MakeFolder(folder));
  const fs::path path = folder / kLockFile;
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  // A daemon that has just been killed holds the lock until the kernel has freed its memory.
  for (int attempt = 0; attempt < 50; ++attempt) {
    if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
    if (errno != EWOULDBLOCK) return SystemError(path.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return absl::FailedPreconditionError(
      fmt::format("{} is in use by another nightjard; give each its own --data-dir", folder.string()));
}

absl::Status SyncPath(const fs::path& path) {
  const Descriptor opened(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return opened && fsync(opened.get()) == 0 ? absl::OkStatus() : SystemError(path.string());
}

std::vector<fs::path> FilesUnder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error, vanished;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (entry->is_regular_file(vanished) && !entry->path().filename().string().starts_with('.'))
      files.push_back(entry->path().lexically_relative(folder));
  }
  return files;
}

std::uint64_t BytesUnder(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::path& file : FilesUnder(folder)) {
    std::error_code vanished;
    if (const std::uintmax_t size = fs::file_size(folder / file, vanished); !vanished) bytes += size;
  }
  return bytes;
}

absl::StatusOr<std::vector<std::string>> TidyAndList(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return SystemError(folder.string());
  std::vector<std::string> names;
  const auto next = [&] { return errno = 0, readdir(listing.get()); };
  for (const dirent* entry = next(); entry; entry = next()) {
    const std::string_view name = entry->d_name;
    if (!name.starts_with('.')) {
      names.emplace_back(name);
    } else if (name.starts_with(".nightjar-") && name.ends_with(".part")) {  // of a PendingFile
      unlinkat(dirfd(listing.get()), entry->d_name, 0);
    }
  }
  if (errno != 0) return SystemError(folder.string());
  return names;
}

void TidyAtAnyDepth(const fs::path& folder) {
  for (const std::string& name : TidyAndList(folder).value_or(std::vector<std::string>())) {
    std::error_code vanished;
    if (fs::is_directory(fs::symlink_status(folder / name, vanished))) TidyAtAnyDepth(folder / name);
  }
}

SetAside::SetAside(const fs::path& data_folder)
    : data_folder_(data_folder),
      folder_(data_folder / kSetAsideFolder /
              (absl::FormatTime("%Y%m%d-%H%M%S-", absl::Now(), absl::UTCTimeZone()) + RandomHex(4))) {}

absl::StatusOr<fs::path> SetAside::PlaceFor(const fs::path& file) const {
  fs::path target = folder_ / file.lexically_relative(data_folder_);
  if (!Exists(target.parent_path())) {
    NIGHTJAR_RETURN_IF_ERROR(MakeFolder(target.parent_path()));
    for (fs::path made = target.parent_path().lexically_relative(data_folder_); !made.empty();
         made = made.parent_path())
      NIGHTJAR_RETURN_IF_ERROR(SyncPath(data_folder_ / made / ".."));
  }
  while (Exists(target)) target.replace_filename("another-" + target.filename().string());
  return target;
}

absl::Status SetAside::Copy(const fs::path& file, std::span<const std::byte> contents) const {
  NIGHTJAR_ASSIGN_OR_RETURN(const fs::path target, PlaceFor(file));
  if (link(file.c_str(), target.c_str()) == 0) return SyncPath(target.parent_path());
  return WriteFile(target, contents, {.sync = true});
}

absl::Status SetAside::Take(const fs::path& file, const std::string& name) const {
  NIGHTJAR_ASSIGN_OR_RETURN(const fs::path target, PlaceFor(name.empty() ? file : file.parent_path() / name));
  if (rename(file.c_str(), target.c_str()) == 0) return absl::OkStatus();
  if (errno != EXDEV) return SystemError(file.string() + " cannot be set aside");
  // The spool is on a disk of its own.
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes contents, MapFile(file));
  NIGHTJAR_RETURN_IF_ERROR(WriteFile(target, contents.bytes, {.sync = true}));
  return unlink(file.c_str()) == 0 ? absl::OkStatus() : SystemError(file.string());
}

}  // namespace nightjar
