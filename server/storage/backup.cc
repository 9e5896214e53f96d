#include "server/storage/backup.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/storage/data_folder.h"
#include "server/storage/index.h"
#include "server/storage/spool.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

constexpr int kMostSnapshots = 50;

bool HasDaemon(const fs::path& folder) {
  const Descriptor lock(open((folder / kLockFile).c_str(), O_RDONLY | O_CLOEXEC));
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

// Copies keep their originals' times, so the contents are compared only when those differ.
bool IsCopyOf(const fs::path& copy, const fs::path& original) {
  std::error_code error, other_error;
  if (fs::file_size(copy, error) != fs::file_size(original, other_error) || error || other_error)
    return false;
  if (fs::last_write_time(copy, error) == fs::last_write_time(original, error)) return true;
  const absl::StatusOr<SharedBytes> one = ReadFile(copy), other = ReadFile(original);
  return one.ok() && other.ok() && AsText(one->bytes) == AsText(other->bytes);
}

absl::Status RenameDurably(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? SyncPath(to.parent_path()) : SystemError(to.string());
}

// Empty without an index, and in stored format 1. A copy of an index has its original's, and a new one has
// its own.
std::string IdentityOf(const fs::path& index) {
  std::string identity;
  if (!Exists(index)) return identity;
  if (const auto database = Database::Open(index); database.ok())
    (*database)
        ->Run("SELECT identity FROM daemon", {}, [&](SqlRow row) { identity = row.Text(); })
        .IgnoreError();
  return identity;
}

class Backup {
 public:
  Backup(fs::path source, fs::path target)
      : source_(std::move(source)), target_(std::move(target)), spool_(source_), set_aside_(target_) {}

  absl::StatusOr<std::string> Run() {
    NIGHTJAR_RETURN_IF_ERROR(CheckFolders());
    NIGHTJAR_ASSIGN_OR_RETURN(const Descriptor lock, LockFolder(target_));
    if (!Exists(target_ / kBackupFile))
      NIGHTJAR_RETURN_IF_ERROR(
          WriteFile(target_ / kIncompleteBackupFile, {}, {.overwrite = true, .sync = true}));
    TidyAtAnyDepth(target_);
    const absl::Cleanup tidy = [&] { RemoveScratchFiles(); };

    // The daemon may remove a file after a snapshot has named it. One that two snapshots name is really lost.
    for (int snapshots = 1;; ++snapshots) {
      const std::map<fs::path, std::string> lost_before = std::exchange(lost_, {});
      NIGHTJAR_RETURN_IF_ERROR(TakeSnapshot());
      if (snapshots == 1) NIGHTJAR_RETURN_IF_ERROR(CheckSameFolder());
      NIGHTJAR_RETURN_IF_ERROR(CopyFiles());
      if (std::ranges::all_of(lost_, [&](const auto& file) { return lost_before.contains(file.first); }))
        break;
      if (snapshots == kMostSnapshots)
        return absl::AbortedError("the daemon removes files faster than they can be copied");
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    NIGHTJAR_RETURN_IF_ERROR(Commit());

    std::string summary =
        fmt::format("{} holds {} frames and {} observations; {} files were copied ({} bytes)",
                    target_.string(), frames_.size(), contents_.observations.size(), copied_, copied_bytes_);
    if (Exists(set_aside_.folder()))
      summary += fmt::format("; what the daemon no longer has is now in {}", set_aside_.folder().string());
    if (lost_.empty()) return summary;
    for (const auto& [file, cause] : lost_) Log(LogLevel::kError, "{}", cause);
    return absl::DataLossError(
        fmt::format("{}; {} files are missing or damaged in {}", summary, lost_.size(), source_.string()));
  }

 private:
  absl::Status CheckFolders() const {
    if (!Exists(source_ / kIndexFile)) {
      return absl::FailedPreconditionError(
          fmt::format("{} has no {}: name the daemon's folder with --data-dir or --config", source_.string(),
                      kIndexFile));
    }
    std::error_code error;
    const fs::path relative = fs::relative(fs::absolute(target_, error), source_, error);
    if (!error && !relative.empty() && *relative.begin() != "..")
      return BadInput("--backup {} is inside the data folder", target_.string());
    if (Exists(target_ / kBackupFile) || Exists(target_ / kIncompleteBackupFile)) return absl::OkStatus();
    if (std::ranges::all_of(FilesUnder(target_), [](const fs::path& file) { return file == kLockFile; }))
      return absl::OkStatus();
    return BadInput("--backup {} is neither empty nor a backup on which no daemon has run", target_.string());
  }

  // A failed mount or a new disk must not empty the backup.
  absl::Status CheckSameFolder() const {
    if (const std::string identity = IdentityOf(Snapshot());
        !identity.empty() && identity == IdentityOf(target_ / kIndexFile))
      return absl::OkStatus();
    // Its index may have been rebuilt, and retention may have taken some files since.
    const std::vector<fs::path> held = HeldFiles();
    const auto shared = std::ranges::count_if(
        held, [&](const fs::path& file) { return IsCopyOf(target_ / file, source_ / file); });
    if (2 * shared >= std::ssize(held)) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("{} is not the folder that {} is a backup of, and has only {} of its {} files, so "
                    "nothing was changed: "
                    "check --data-dir and that its disk is mounted, or back it up to a new folder",
                    source_.string(), target_.string(), shared, held.size()));
  }

  // The backup's frames and products.
  std::vector<fs::path> HeldFiles() const {
    std::vector<fs::path> files;
    for (const fs::path folder : {kSpoolFolder, kStacksFolder}) {
      for (const fs::path& file : FilesUnder(target_ / folder)) files.push_back(folder / file);
    }
    return files;
  }

  fs::path Snapshot() const { return target_ / ".snapshot.sqlite"; }
  fs::path MigratedSnapshot() const { return target_ / ".migrated.sqlite"; }
  fs::path RemovedRows() const { return target_ / ".removed.sqlite"; }

  void RemoveScratchFiles() const {
    std::error_code absent;
    for (const char* suffix : {"", "-journal", "-wal", "-shm"}) {
      for (const fs::path& file : {Snapshot(), MigratedSnapshot(), RemovedRows()})
        fs::remove(file.string() + suffix, absent);
    }
  }

  // The snapshot keeps the source's format, so that a backup from before an upgrade serves the old daemon.
  absl::Status TakeSnapshot() {
    RemoveScratchFiles();
    NIGHTJAR_RETURN_IF_ERROR(Database::Copy(source_ / kIndexFile, Snapshot()));
    NIGHTJAR_RETURN_IF_ERROR(Database::Copy(Snapshot(), MigratedSnapshot()));
    NIGHTJAR_ASSIGN_OR_RETURN(const std::unique_ptr<Index> index, Index::Open(MigratedSnapshot()));
    NIGHTJAR_ASSIGN_OR_RETURN(contents_, index->Load());
    NIGHTJAR_ASSIGN_OR_RETURN(frames_, index->FramesBelow(INT64_MAX));
    NIGHTJAR_ASSIGN_OR_RETURN(product_files_, index->ProductFiles());
    return absl::OkStatus();
  }

  absl::Status CopyFiles() {
    wanted_.clear();
    for (const std::string& file : product_files_)
      NIGHTJAR_RETURN_IF_ERROR(Copy(fs::path(kStacksFolder) / file));
    for (const FrameRecord& frame : frames_) {
      NIGHTJAR_RETURN_IF_ERROR(Copy(spool_.PathOf(frame.number).lexically_relative(source_), &frame));
      if (const fs::path sidecar = spool_.SidecarOf(frame.number); Exists(sidecar))
        NIGHTJAR_RETURN_IF_ERROR(Copy(sidecar.lexically_relative(source_)));
    }
    // A running daemon's other spool files came after the snapshot. Otherwise they await adoption.
    std::vector<fs::path> folders = {kStacksFolder, kSetAsideFolder};
    if (!HasDaemon(source_)) folders.emplace_back(kSpoolFolder);
    for (const fs::path& folder : folders) {
      for (const fs::path& file : FilesUnder(source_ / folder)) {
        if (wanted_.contains(folder / file)) continue;
        NIGHTJAR_RETURN_IF_ERROR(Copy(folder / file));
        if (!Exists(source_ / folder / file)) lost_.erase(folder / file);  // the snapshot does not need it
      }
    }
    return absl::OkStatus();
  }

  // `file` is relative to both folders. Only a fault of the target's is an error.
  absl::Status Copy(const fs::path& file, const FrameRecord* frame = nullptr) {
    wanted_.insert(file);
    const fs::path from = source_ / file, to = target_ / file;
    if (IsCopyOf(to, from)) return absl::OkStatus();
    std::error_code error;
    const fs::file_time_type written = fs::last_write_time(from, error);
    // A damaged frame must not take the place of a sound copy.
    const absl::Status sound = frame ? spool_.Verify(*frame) : absl::OkStatus();
    const absl::StatusOr<SharedBytes> contents = sound.ok() ? MapFile(from) : sound;
    if (!contents.ok()) {
      lost_[file] = MessageOf(contents.status());
      return absl::OkStatus();
    }
    if (!Exists(to.parent_path())) {
      NIGHTJAR_RETURN_IF_ERROR(MakeFolder(to.parent_path()));
      NIGHTJAR_RETURN_IF_ERROR(SyncPath(to.parent_path().parent_path()));
    }
    PendingFile copy(to, {.sync = true});
    copy.Write(0, contents->bytes);
    if (Exists(to)) NIGHTJAR_RETURN_IF_ERROR(set_aside_.Take(to));
    NIGHTJAR_RETURN_IF_ERROR(copy.Commit());
    fs::last_write_time(to, written, error);
    ++copied_;
    copied_bytes_ += contents->bytes.size();
    return absl::OkStatus();
  }

  // Only the rows of removed observations, so that set-aside/ grows by no more than the daemon has removed.
  absl::Status SetRemovedRowsAside() const {
    NIGHTJAR_RETURN_IF_ERROR(Database::Copy(target_ / kIndexFile, RemovedRows()));
    NIGHTJAR_ASSIGN_OR_RETURN(const std::unique_ptr<Index> index, Index::Open(RemovedRows()));
    NIGHTJAR_ASSIGN_OR_RETURN(const IndexContents earlier, index->Load());
    std::map<std::string, absl::Time> removed;
    for (const ObservationOutline& o : earlier.observations) removed[o.record.id] = o.record.opened;
    std::vector<std::string> staying;
    for (const ObservationOutline& o : contents_.observations) {
      // A client may have given a removed observation's id to another.
      if (const auto same = removed.find(o.record.id);
          same != removed.end() && same->second == o.record.opened)
        staying.push_back(removed.extract(same).key());
    }
    if (removed.empty()) return absl::OkStatus();
    NIGHTJAR_RETURN_IF_ERROR(index->Transaction([&] {
      for (const std::string& id : staying) NIGHTJAR_RETURN_IF_ERROR(index->RemoveObservation(id));
      for (const FrameRecord& frame : frames_) {
        NIGHTJAR_RETURN_IF_ERROR(index->RemoveFrame(frame.number));
        NIGHTJAR_RETURN_IF_ERROR(index->ForgetRemovals({frame.number}));
      }
      return absl::OkStatus();
    }));
    NIGHTJAR_RETURN_IF_ERROR(MakeFolder(set_aside_.folder()));
    NIGHTJAR_RETURN_IF_ERROR(Database::Copy(RemovedRows(), set_aside_.folder() / kIndexFile));
    return SyncPath(set_aside_.folder() / kIndexFile);
  }

  absl::Status Commit() const {
    // Left in place, removed frames would be adopted by a restore. Deleted, they would be gone from both
    // folders after a mistake in the first. What the index knew of them goes with them.
    std::vector<fs::path> removed = HeldFiles();
    std::erase_if(removed, [&](const fs::path& file) { return wanted_.contains(file); });
    const fs::path index = target_ / kIndexFile;
    // A rebuilt index has lost every mark and exclusion, so then the earlier one is kept whole.
    if (Exists(index) &&
        (IdentityOf(index) != IdentityOf(Snapshot()) || (!removed.empty() && !SetRemovedRowsAside().ok()))) {
      NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes earlier, MapFile(index));
      NIGHTJAR_RETURN_IF_ERROR(set_aside_.Copy(index, earlier.bytes));
    }
    NIGHTJAR_RETURN_IF_ERROR(SyncPath(Snapshot()));
    NIGHTJAR_RETURN_IF_ERROR(RenameDurably(Snapshot(), index));
    for (const fs::path& file : removed) NIGHTJAR_RETURN_IF_ERROR(set_aside_.Take(target_ / file));
    if (!Exists(target_ / kIncompleteBackupFile)) return absl::OkStatus();
    return RenameDurably(target_ / kIncompleteBackupFile, target_ / kBackupFile);
  }

  const fs::path source_, target_;
  const Spool spool_;  // the source's
  const SetAside set_aside_;
  std::set<fs::path> wanted_;
  std::map<fs::path, std::string> lost_;  // with the reason
  // Of the latest snapshot.
  IndexContents contents_;
  std::vector<FrameRecord> frames_;
  std::vector<std::string> product_files_;
  std::size_t copied_ = 0, copied_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> BackUp(const fs::path& source, const fs::path& target) {
  return Backup(source, target).Run();
}

}  // namespace nightjar
