#include "server/storage/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>

#include "pipeline/backend/errors.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/base/side_by_side.h"
#include "server/storage/checksum.h"
#include "server/storage/data_folder.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMostNumber = std::int64_t{1} << 62;  // leaves room to count on
constexpr std::uint64_t kMostTailBytes = 48 << 20;           // cards and trailer

// `call` is read or write.
template <class Call, class Byte>
bool Transfer(Call call, const Descriptor& file, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t moved = call(file.get(), bytes.data(), bytes.size());
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(moved);
  }
  return true;
}

bool HasItsSize(const FrameRecord& frame, std::uint64_t file_size) {
  return file_size >= frame.size && file_size - frame.size <= kMostTailBytes;
}

// `tail` is what follows the submitted bytes.
std::string CardsIn(const FrameRecord& frame, std::string_view tail) {
  return frame.layout ? std::string(tail.substr(0, tail.size() - TrailerSize(tail))) : "";
}

absl::Status Lost(const FrameRecord& frame, const fs::path& path, std::string_view cause) {
  return absl::DataLossError(
      fmt::format("{}: its spool file {} {}; submit the frame again", frame.name(), path.string(), cause));
}

}  // namespace

Spool::Spool(const fs::path& data_folder) : folder_(data_folder / kSpoolFolder) {}

absl::Status Spool::Unflushed::Flush() {
  std::vector<absl::Status> outcomes(files_.size());
  SideBySide(files_.size(), kMostWriters, [&](std::size_t k) {
    if (fdatasync(files_[k].second.get()) != 0) outcomes[k] = SystemError(files_[k].first.string());
  });
  for (const absl::Status& outcome : outcomes) NIGHTJAR_RETURN_IF_ERROR(outcome);
  for (const fs::path& folder : folders_) NIGHTJAR_RETURN_IF_ERROR(SyncPath(folder));
  return absl::OkStatus();
}

std::int64_t Spool::NumberInName(std::string_view name) {
  std::int64_t number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number < kMostNumber ? number : -1;
}

fs::path Spool::PathOf(std::int64_t number) const {
  return folder_ / fmt::format("{:06}/{:09}.frame", number / kFilesInFolder, number);
}

fs::path Spool::SidecarOf(std::int64_t number) const {
  return PathOf(number).replace_extension("trailer");
}

absl::Status Spool::Write(const Trailer& trailer, const Payload& payload, Unflushed* unflushed) {
  const fs::path path = PathOf(trailer.frame.number), folder = path.parent_path();
  {
    // A folder that a writer finds must be on the disk.
    const auto lock = unflushed ? std::unique_lock(unflushed->mutex_) : std::unique_lock<std::mutex>();
    if (mkdir(folder.c_str(), 0777) == 0 && unflushed) {
      if (absl::Status synced = SyncPath(folder_); !synced.ok()) {
        rmdir(folder.c_str());
        return synced;
      }
    }
  }
  if (Exists(path) && !Verify(trailer.frame).ok()) {
    const SetAside set_aside(folder_.parent_path());
    NIGHTJAR_RETURN_IF_ERROR(set_aside.Take(path));
    Log(LogLevel::kWarning, trailer.frame.log_fields(),
        "frame {} is written anew, and its damaged file is in {}", trailer.frame.id,
        set_aside.folder().string());
  }
  unlink(path.c_str());  // an earlier copy may be mapped, and must not shrink
  const std::string tail = payload.cards + EncodeTrailer(trailer);
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file || !Transfer(write, file, payload.bytes.bytes) || !Transfer(write, file, std::span(tail))) {
    absl::Status failure = SystemError(path.string());
    unlink(path.c_str());
    return failure;
  }
  if (unflushed) {
    sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);  // only a head start
    std::lock_guard lock(unflushed->mutex_);
    unflushed->files_.emplace_back(path, std::move(file));
    unflushed->folders_.insert(folder);
  }
  return absl::OkStatus();
}

void Spool::Remove(std::int64_t number) {
  const fs::path path = PathOf(number);
  unlink(path.c_str());
  unlink(SidecarOf(number).c_str());
  rmdir(path.parent_path().c_str());  // succeeds with its last file
}

absl::Status Spool::FlushRemovals(const std::vector<std::int64_t>& numbers) const {
  std::set<fs::path> folders;
  for (const std::int64_t number : numbers) folders.insert(PathOf(number).parent_path());
  for (const fs::path& folder : folders)
    NIGHTJAR_RETURN_IF_ERROR(SyncPath(Exists(folder) ? folder : folder_));
  return absl::OkStatus();
}

absl::StatusOr<Payload> Spool::Read(const FrameRecord& frame, const HostAllocator& allocate) const {
  const fs::path path = PathOf(frame.number);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0)
    return Lost(frame, path, MessageOf(SystemError("cannot be read")));
  if (!HasItsSize(frame, status.st_size)) return Lost(frame, path, "is corrupt (wrong size)");

  std::shared_ptr<std::byte> memory;
  NIGHTJAR_RETURN_IF_ERROR(About(frame.name(), CatchingDeviceErrors([&] {
                                   memory = allocate(frame.size);
                                   return absl::OkStatus();
                                 })));
  const std::span bytes(memory.get(), frame.size);
  std::string tail(status.st_size - frame.size, '\0');
  if (!Transfer(read, file, bytes) || !Transfer(read, file, std::span(tail))) {
    return Lost(frame, path, MessageOf(SystemError("cannot be read")));
  }
  std::string cards = CardsIn(frame, tail);
  if (Checksum(bytes).Finish(cards) != frame.checksum)
    return Lost(frame, path, "is corrupt (wrong checksum)");
  return Payload{{memory, bytes}, std::move(cards)};
}

absl::StatusOr<Payload> Spool::Map(const FrameRecord& frame) const {
  const fs::path path = PathOf(frame.number);
  const absl::StatusOr<SharedBytes> file = MapFile(path);
  if (!file.ok()) return Lost(frame, path, "cannot be read");
  if (!HasItsSize(frame, file->bytes.size())) return Lost(frame, path, "is corrupt (wrong size)");
  const std::string_view tail = AsText(file->bytes.subspan(frame.size));
  if (const std::optional<Trailer> trailer = ParseTrailer(tail);
      trailer && trailer->frame.checksum != frame.checksum)
    return Lost(frame, path, "holds another frame");
  return Payload{file->Slice(0, frame.size), CardsIn(frame, tail)};
}

absl::Status Spool::Verify(const FrameRecord& frame) const {
  // Mapped, a file that is cut short meanwhile would raise SIGBUS.
  const auto allocate = [](std::size_t size) {
    const Buffer buffer(size);
    return std::shared_ptr<std::byte>(std::make_shared<Buffer>(buffer), buffer.data());
  };
  return Read(frame, allocate).status();
}

absl::StatusOr<Trailer> Spool::TrailerOf(std::int64_t number) const {
  const absl::StatusOr<SharedBytes> file = MapFile(PathOf(number));
  if (!file.ok()) return absl::UnavailableError(file.status().message());
  std::optional<Trailer> trailer = ParseTrailer(AsText(file->bytes));
  if (!trailer) trailer = ParseTrailer(AsText(ReadFile(SidecarOf(number)).value_or(SharedBytes()).bytes));
  if (!trailer) {
    return absl::DataLossError(
        "it has no trailer to say which frame it is, so it is incomplete, damaged or of stored format 1");
  }
  if (trailer->frame.number != number || !HasItsSize(trailer->frame, file->bytes.size()))
    return absl::DataLossError("its trailer is that of another file");
  return *std::move(trailer);
}

absl::StatusOr<std::int64_t> Spool::PutInPlace(const fs::path& stray) {
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes contents, MapFile(stray));
  const std::optional<Trailer> trailer = ParseTrailer(AsText(contents.bytes));
  const std::int64_t number = trailer ? trailer->frame.number : NumberInName(stray.filename().string());
  if (number <= kProbeNumber || number >= kMostNumber)
    return absl::DataLossError(stray.string() + " does not say which frame it is");
  const fs::path path = PathOf(number), sidecar = fs::path(stray).replace_extension("trailer");
  if (Exists(path))
    return absl::AlreadyExistsError(
        fmt::format("{} belongs at {}, which exists", stray.string(), path.string()));
  NIGHTJAR_RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  if (Exists(sidecar) && !Exists(SidecarOf(number)) &&
      rename(sidecar.c_str(), SidecarOf(number).c_str()) != 0)
    return SystemError(sidecar.string());
  if (rename(stray.c_str(), path.c_str()) != 0) return SystemError(stray.string());
  return number;
}

}  // namespace nightjar
