#include "pipeline/fits/disk.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/limits.h"
#include "pipeline/fits/part_name.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

absl::Status SystemError(const fs::path& path, int error) {
  return {absl::ErrnoToStatusCode(error),
          fmt::format("{}: {}", ToUtf8(path.string()), std::generic_category().message(error))};
}

// Gives `use` the descriptor and size of a regular file.
template <class Use>
absl::StatusOr<SharedBytes> WithOpenFile(const fs::path& path, Use use) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError(path, errno);
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* d) { close(*d); });
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return SystemError(path, errno);
  if (!S_ISREG(facts.st_mode)) return BadInput("{}: not a regular file", ToUtf8(path.string()));
  if (facts.st_size == 0) return SharedBytes{};
  return use(descriptor, static_cast<std::size_t>(facts.st_size));
}

// Returns errno.
int RenameWithoutReplacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return errno;
  // Network file systems lack that call.
  if (access(to.c_str(), F_OK) == 0) return EEXIST;
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

int SyncFolderOf(const fs::path& path) {
  const int folder = open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return errno;
  const int error = fsync(folder) == 0 || errno == EINVAL ? 0 : errno;
  close(folder);
  return error;
}

// Through which a file without a name can be given one.
std::string PathOfDescriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

// -1 where the system has no such files, as on NFS.
int OpenNameless(const fs::path& beside) {
  const int descriptor = open(beside.has_parent_path() ? beside.parent_path().c_str() : ".",
                              O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || access(PathOfDescriptor(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// Offers `create` hidden names until it takes one, which goes to `name`. Both return errno.
template <class Create>
int CreateHidden(const fs::path& beside, fs::path& name, Create create) {
  static std::atomic<unsigned> serial = 0;
  int error = EEXIST;
  while (error == EEXIST) {
    const fs::path offer = beside.parent_path() / fmt::format(".nightjar-{}-{}.part", getpid(), serial++);
    error = create(offer.c_str());
    if (error == 0) name = offer;
  }
  return error;
}

// Takes off the last suffix when it is one of `suffixes`.
bool DropSuffix(std::string& name, std::string_view suffixes) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string::npos || dot == 0 || !IsOneOf(LowerCase(name.substr(dot + 1)), suffixes))
    return false;
  name.resize(dot);
  return true;
}

absl::StatusOr<SharedBytes> ReadAtMost(const fs::path& path, std::size_t most_bytes) {
  return WithOpenFile(path, [&](int descriptor, std::size_t size) -> absl::StatusOr<SharedBytes> {
    if (size > most_bytes)
      return BadInput("{}: larger than the limit of {} bytes", ToUtf8(path.string()), most_bytes);
    const Buffer buffer(size);
    std::size_t done = 0;
    while (done < size) {
      const ssize_t count = read(descriptor, buffer.data() + done, size - done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return SystemError(path, errno);
      if (count > 0) done += count;
    }
    return buffer.Share().Slice(0, done);
  });
}

}  // namespace

absl::StatusOr<SharedBytes> ReadFile(const fs::path& path) {
  return ReadAtMost(path, FitsLimits().max_bytes);
}

absl::StatusOr<std::string> ReadTextFile(const fs::path& path) {
  return ReadShortText(path, FitsLimits().max_bytes);
}

absl::StatusOr<std::string> ReadShortText(const fs::path& path, std::size_t most_bytes) {
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes file, ReadAtMost(path, most_bytes));
  return DecodeTextFile(AsText(file.bytes));
}

absl::StatusOr<SharedBytes> MapFile(const fs::path& path) {
  return WithOpenFile(path, [&](int descriptor, std::size_t size) -> absl::StatusOr<SharedBytes> {
    void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start == MAP_FAILED) return ReadFile(path);
    return SharedBytes{std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); }),
                       {static_cast<const std::byte*>(start), size}};
  });
}

PendingFile::PendingFile(fs::path path, const WriteOptions& options)
    : path_(std::move(path)), options_(options), descriptor_(OpenNameless(path_)) {
  if (descriptor_ >= 0) return;
  error_ = CreateHidden(path_, temporary_, [&](const char* name) {
    descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return descriptor_ < 0 ? errno : 0;
  });
}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::Write(std::size_t offset, std::span<const std::byte> bytes) {
  constexpr std::size_t kSlice = 4 << 20;  // the disk takes one while the next is written
  while (error_ == 0 && !bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), std::min(bytes.size(), kSlice), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) error_ = errno;
    if (count <= 0) continue;
    if (options_.sync) sync_file_range(descriptor_, static_cast<off_t>(offset), count, SYNC_FILE_RANGE_WRITE);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

absl::Status PendingFile::Commit() {
  if (error_ == 0 && options_.sync && fdatasync(descriptor_) != 0) error_ = errno;
  if (error_ == 0 && temporary_.empty()) {
    error_ = CreateHidden(path_, temporary_, [&](const char* name) {
      const std::string nameless = PathOfDescriptor(descriptor_);
      return linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
    });
  }
  // Network file systems report a full disk only here.
  if (error_ == 0 && close(std::exchange(descriptor_, -1)) != 0) error_ = errno;
  if (error_ == 0 && !options_.overwrite) error_ = RenameWithoutReplacing(temporary_, path_);
  if (error_ == 0 && options_.overwrite && rename(temporary_.c_str(), path_.c_str()) != 0) error_ = errno;
  if (error_ == 0) temporary_.clear();
  if (error_ == 0 && options_.sync) error_ = SyncFolderOf(path_);
  return error_ == 0 ? absl::OkStatus() : SystemError(path_, error_);
}

absl::Status WriteFile(const fs::path& path, std::span<const std::byte> bytes, const WriteOptions& options) {
  PendingFile file(path, options);
  file.Write(0, bytes);
  return file.Commit();
}

bool IsFitsName(const fs::path& path) {
  std::string name = path.filename();
  if (name.starts_with('.')) return false;
  if (!DropSuffix(name, "gz")) return DropSuffix(name, "fits fit fts fz");
  // A rotated log ends in a number: night.log.1.gz.
  if (Contains(LowerCase(name), ".log.")) return DropSuffix(name, "fits fit fts fz");
  return !DropSuffix(
      name, "tar log txt csv tsv json xml html pdf ps eps svg png jpg jpeg toml yaml ini cfg dat cat reg");
}

std::string FitsStem(const fs::path& path) {
  const std::string whole = path.filename();
  const auto [file, part] = SplitPartName(whole);
  std::string name(file);
  for (const std::string_view suffixes : {"gz", "fz", "fits fit fts xisf ser"}) DropSuffix(name, suffixes);
  return part.empty() ? name : fmt::format("{}_{}", name, part.substr(part.rfind(' ') + 1));
}

}  // namespace nightjar
