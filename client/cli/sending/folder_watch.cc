#include "client/cli/sending/folder_watch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <csignal>

#include "absl/time/clock.h"
#include "client/cli/files.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/library/internal/descriptor.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/formats/image_file.h"

namespace nightjar::cli {
namespace {

double SecondsBetween(std::chrono::steady_clock::time_point first,
                      std::chrono::steady_clock::time_point last) {
  return std::chrono::duration<double>(last - first).count();
}

// Linux refuses a read lease on a file that is open for writing. It tells only the file's owner, and on a
// network mount the refusal means nothing.
bool IsOpenForWriting(const std::string& path) {
  const client::Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct statfs mount {};
  if (!file || fstatfs(file.get(), &mount) != 0) return false;
  for (const unsigned kind : {NFS_SUPER_MAGIC + 0u, CIFS_SUPER_MAGIC + 0u, SMB2_SUPER_MAGIC + 0u}) {
    if (static_cast<unsigned>(mount.f_type) == kind) return false;
  }
  if (fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return false;
}

// Whether a file that parses still looks unfinished: it promises more extensions, or its last rows are the
// zeros of space that was reserved ahead.
bool LooksUnfinished(const SharedBytes& contents) {
  const absl::StatusOr<ImageFile> file = ParseImageFile(contents, {}, /*any_length=*/true);
  if (!file.ok() || file->video) return !file.ok();
  const std::vector<Hdu>& hdus = file->fits.hdus;
  if (hdus.front().header.Integer("NEXTEND").value_or(0) >= std::ssize(hdus)) return true;
  const Hdu& last = hdus.back();
  if (!last.has_pixels() || last.compressed) return false;
  const auto tail = last.data.bytes.last(last.data.bytes.size() / last.planes / last.height);
  return std::all_of(tail.begin(), tail.end(), [](std::byte b) { return b == std::byte{0}; });
}

// Reading is the safer while a camera may still write, but a long series would not fit in memory.
absl::StatusOr<SharedBytes> ReadOrMap(const std::string& path) {
  constexpr std::uintmax_t kLongestRead = 128 << 20;
  std::error_code error;
  return std::filesystem::file_size(path, error) > kLongestRead ? MapFile(path) : ReadFile(path);
}

}  // namespace

FolderWatch::FolderWatch(FolderWatchOptions options) : options_(std::move(options)) {
  std::signal(SIGIO, SIG_IGN);  // sent when somebody opens a file during our lease
}

std::optional<FolderWatch::Version> FolderWatch::VersionOf(const std::string& path) {
  struct stat about {};
  if (stat(path.c_str(), &about) != 0) return std::nullopt;
  return Version{about.st_dev, about.st_ino, about.st_size,
                 absl::ToUnixNanos(absl::TimeFromTimespec(about.st_mtim))};
}

std::optional<std::string> FolderWatch::PathOf(const Version& version) const {
  const auto known = records_.find(version);
  if (known == records_.end() || VersionOf(known->second.path) != version) return std::nullopt;
  return known->second.path;
}

std::optional<InputFile> FolderWatch::Examine(const std::string& path, Record& record,
                                              Clock::time_point now) const {
  // By our own clock, since a file server's may be minutes off.
  const double unchanged = SecondsBetween(record.first_seen, now);
  const bool stalled = unchanged >= options_.stall;
  if (record.done || unchanged < options_.settle || (record.unfinished && !stalled)) return std::nullopt;
  if (IsOpenForWriting(path)) {
    if (stalled)
      PrintWarningOnce(path +
                       " has stopped growing, but is still open for writing; it is sent once it is closed");
    return std::nullopt;
  }

  const absl::StatusOr<SharedBytes> contents = ReadOrMap(path);
  absl::StatusOr<FileSummary> summary =
      contents.ok() ? DescribeFile(*contents, path, options_.reading) : contents.status();
  record.done = summary.ok() && summary->is_product;
  record.unfinished = !summary.ok() || LooksUnfinished(*contents);
  if (record.done || (record.unfinished && !stalled)) return std::nullopt;
  if (!summary.ok()) {
    return InputFile{.path = path,
                     .problem = summary.status(),
                     .fails_unsent = contents.ok() && FailsUnsent(summary.status(), contents->bytes.size())};
  }
  return InputFile{.path = path, .frames = std::move(summary->frames), .runs = std::move(summary->runs)};
}

absl::Status FolderWatch::Poll(const Receiver& receive) {
  const Clock::time_point began = Clock::now();
  const absl::StatusOr<FoundFiles> found = FindFiles({options_.folder});
  if (!found.ok()) {
    PrintWarningOnce(MessageOf(found.status()) + "; waiting for it");
    return absl::OkStatus();
  }
  for (const std::string& problem : found->problems) PrintWarningOnce(problem);

  unread_.insert(found->unread.begin(), found->unread.end());

  const absl::Time oldest = absl::Now() - absl::Seconds(options_.max_age.value_or(INFINITY));
  std::map<std::string, Version> versions;
  std::map<Version, Record> records;
  for (const std::string& path : found->files) {
    const std::optional<Version> version = VersionOf(path);
    if (!version) continue;
    const auto known = records_.find(*version);
    Record record = known != records_.end() ? known->second
                                            : Record{.first_seen = began,
                                                     .done = absl::FromUnixNanos(version->modified) < oldest};
    record.path = path, record.missed = false;
    records.emplace(*version, record);
    if (!record.done) versions.emplace(path, *version);
  }
  // A listing misses a file that is renamed while it is being made.
  for (auto& [version, record] : records_) {
    if (record.done && !std::exchange(record.missed, true)) records.emplace(version, record);
  }
  records_ = std::move(records);
  listing_seconds_ = SecondsBetween(began, Clock::now());

  // A backlog may be larger than memory, so each file is read once to be ordered and again to be sent.
  std::vector<InputFile> ready;
  for (const auto& [path, version] : versions) {
    if (Interruption().stop_requested()) return absl::OkStatus();
    if (std::optional<InputFile> file = Examine(path, records_.at(version), began))
      ready.push_back(*std::move(file));
  }
  SortForSending(ready);
  for (InputFile& file : ready) {
    const absl::StatusOr<SharedBytes> contents = file.needs_contents() ? ReadFile(file.path) : SharedBytes();
    const Version& version = versions.at(file.path);
    if (VersionOf(file.path) != version) continue;  // written to or renamed meanwhile; a later poll finds it
    Record& record = records_.at(version);
    if (contents.ok()) {
      file.locate = [this, version] { return PathOf(version); };
      NIGHTJAR_RETURN_IF_ERROR(receive(file, *contents));
      record.done = true;
    } else {
      // Mending a file's permissions does not change its version.
      PrintWarningOnce(MessageOf(file.problem.ok() ? contents.status() : file.problem) +
                       "; it is sent once it can be read");
      record.first_seen = began;
    }
  }
  return absl::OkStatus();
}

}  // namespace nightjar::cli
