#include "server/storage/recovery.h"

#include <algorithm>
#include <charconv>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/storage/adoption.h"
#include "server/storage/data_folder.h"
#include "server/storage/journal.h"
#include "server/storage/migrations.h"
#include "server/storage/spool_audit.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

std::int64_t NumberFromClock() {
  return std::max(absl::ToUnixMillis(absl::Now()) * 1000, kAboveFormat1Numbers);
}

std::string RunName(std::int64_t starts) {
  return fmt::format("start {}\n", starts);
}

// At least the revision in the name of a file under stacks/, whose other parts may look like one.
std::uint64_t RevisionInName(const std::string& name) {
  constexpr std::uint64_t kMostRevision = std::uint64_t{1} << 52;  // the page counts in doubles
  std::uint64_t highest = 0;
  for (std::size_t at = name.find("_r"); at != std::string::npos; at = name.find("_r", at + 1)) {
    std::uint64_t revision = 0;
    std::from_chars(name.data() + at + 2, name.data() + name.size(), revision);
    if (revision < kMostRevision) highest = std::max(highest, revision);
  }
  return highest;
}

class Recovery {
 public:
  Recovery(fs::path folder, Spool& spool) : folder_(std::move(folder)), spool_(spool), set_aside_(folder_) {}

  absl::StatusOr<Recovered> Run() && {
    NIGHTJAR_RETURN_IF_ERROR(CheckBackup());
    NIGHTJAR_RETURN_IF_ERROR(TidyAndList(folder_).status());
    TidyAtAnyDepth(folder_ / kSetAsideFolder);
    NIGHTJAR_ASSIGN_OR_RETURN(stack_files_, TidyAndList(folder_ / kStacksFolder));
    const bool had_log = Exists(folder_ / (std::string(kIndexFile) + "-wal"));
    NIGHTJAR_RETURN_IF_ERROR(OpenIndex());
    // An index of another run, or one without its write-ahead log, may lack more than a crash costs.
    const bool crashed = had_log && ReadTextFile(folder_ / kRunningFile).value_or("") ==
                                        RunName(result_.contents.earlier_starts);
    NIGHTJAR_RETURN_IF_ERROR(ReconcileSpool(crashed));
    CountEarlierStarts();
    DescribeFormat1Files();
    ReportMissingFrames();
    ReportProducts();
    result_.start_is_recorded =
        index().Transaction([&] { return RecordStart(index(), result_.contents); }).ok();
    index().Checkpoint().IgnoreError();  // the write-ahead log serves as well
    // Without it, as on a full disk, the next crash is merely reported as a problem.
    WriteFile(folder_ / kRunningFile, AsBytes(RunName(result_.contents.earlier_starts + 1)),
              {.overwrite = true, .sync = true})
        .IgnoreError();
    NIGHTJAR_RETURN_IF_ERROR(SyncPath(folder_));
    SyncPath(folder_ / "..").IgnoreError();  // the parent need not be readable
    return std::move(result_);
  }

 private:
  Index& index() const { return *result_.index; }

  template <class... Args>
  void Say(fmt::format_string<Args...> format, Args&&... args) {
    result_.problems.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  absl::Status CheckBackup() const {
    if (Exists(folder_ / kIncompleteBackupFile)) {
      return absl::FailedPreconditionError(fmt::format(
          "{} is a backup that was never completed: run the backup again, or remove the file {} to "
          "start with the frames that it has",
          folder_.string(), kIncompleteBackupFile));
    }
    // From now on it has data of its own, which a later backup must not replace.
    std::error_code absent;
    fs::remove(folder_ / kBackupFile, absent);
    return absl::OkStatus();
  }

  absl::Status LoadIndex() {
    NIGHTJAR_ASSIGN_OR_RETURN(std::unique_ptr<Index> index, Index::Open(folder_ / kIndexFile));
    NIGHTJAR_ASSIGN_OR_RETURN(audit_, AuditSpool(spool_, *index));
    if (Exists(folder_ / kDamagedIndexFile) || audit_.unknown.size() > Journal::kMostInBatch)
      NIGHTJAR_RETURN_IF_ERROR(index->CheckIntegrity());
    NIGHTJAR_ASSIGN_OR_RETURN(result_.contents, index->Load());
    NIGHTJAR_ASSIGN_OR_RETURN(product_files_, index->ProductFiles());
    result_.index = std::move(index);
    std::error_code absent;
    fs::remove(folder_ / kDamagedIndexFile, absent);
    return absl::OkStatus();
  }

  absl::Status SetIndexAside() const {
    // The log goes first: left behind by a crash, it would be applied to the next index.
    for (const std::string suffix : {"-wal", "-shm", ""}) {
      const fs::path file = folder_ / (kIndexFile + suffix);
      if (Exists(file)) NIGHTJAR_RETURN_IF_ERROR(set_aside_.Take(file));
    }
    return absl::OkStatus();
  }

  absl::Status OpenIndex() {
    const fs::path path = folder_ / kIndexFile;
    std::error_code error;
    // SQLite would delete a write-ahead log that has lost its database.
    if ((!Exists(path) || fs::file_size(path, error) == 0) && Exists(path.string() + "-wal"))
      NIGHTJAR_RETURN_IF_ERROR(SetIndexAside());
    const absl::Status loaded = LoadIndex();
    constexpr std::string_view kLost =
        "a new one was made from the spool, without the marks, exclusions, stack coordinates and results of "
        "finishing";
    if (absl::IsDataLoss(loaded)) {
      NIGHTJAR_RETURN_IF_ERROR(SetIndexAside());
      Say("the index was damaged ({}), and is now in {}: {}", MessageOf(loaded), set_aside_.folder().string(),
          kLost);
      return LoadIndex();
    }
    NIGHTJAR_RETURN_IF_ERROR(loaded);
    const std::int64_t found = index().found_format();
    if (found == 0 && (!audit_.unknown.empty() || !stack_files_.empty())) {
      Say("{} was missing or empty: {}", path.string(), kLost);
    } else if (found > 0 && found < StoredFormat()) {
      Log(LogLevel::kInfo, "{} went from stored format {} to {}", path.string(), found, StoredFormat());
    }
    return absl::OkStatus();
  }

  absl::Status ReconcileSpool(bool crashed) {
    NIGHTJAR_RETURN_IF_ERROR(CompleteRemovals());
    const bool moved = PutStraysInPlace();
    Adoption adoption(spool_, set_aside_);
    NIGHTJAR_ASSIGN_OR_RETURN(const bool had_strangers, adoption.SetAsideStrangers(index()));
    if (moved || had_strangers) {
      NIGHTJAR_ASSIGN_OR_RETURN(audit_, AuditSpool(spool_, index()));
    }
    result_.next_number = std::max({NumberFromClock(), result_.contents.highest_number + 1,
                                    audit_.unknown.empty() ? 0 : *audit_.unknown.rbegin() + 1});
    // Without the stamps, the next start only takes longer.
    if (!audit_.stamps.empty())
      index().Transaction([&] { return audit_.RecordStamps(index()); }).IgnoreError();
    // No crash brings a stray.
    adoption.Adopt(index(), audit_.unknown,
                   crashed && !moved && audit_.unknown.size() <= Journal::kMostInBatch);
    adoption.Report(result_.problems);
    if (adoption.adopted() == 0) return absl::OkStatus();
    NIGHTJAR_ASSIGN_OR_RETURN(result_.contents, index().Load());
    if (audit_.missing.empty()) return absl::OkStatus();
    NIGHTJAR_ASSIGN_OR_RETURN(audit_, AuditSpool(spool_, index()));  // adopted files may have replaced some
    return absl::OkStatus();
  }

  absl::Status CompleteRemovals() {
    std::vector<std::int64_t> numbers = result_.contents.removals;
    numbers.push_back(Spool::kProbeNumber);
    std::erase_if(numbers, [&](std::int64_t number) { return audit_.unknown.erase(number) == 0; });
    for (const std::int64_t number : numbers) spool_.Remove(number);
    return spool_.FlushRemovals(numbers);
  }

  // True if any was moved.
  bool PutStraysInPlace() {
    const std::vector<fs::path>& strays = audit_.strays;
    std::size_t moved = 0;
    absl::Status first_failure;
    for (const fs::path& stray : strays) {
      const absl::StatusOr<std::int64_t> number = spool_.PutInPlace(stray);
      first_failure.Update(number.status());
      if (!number.ok()) continue;
      Log(LogLevel::kInfo, "{} is moved to {}", stray.string(), spool_.PathOf(*number).string());
      ++moved;
    }
    if (moved > 0)
      Say("{} of the spool's files were in the wrong place, and were moved to the right one", moved);
    if (moved < strays.size()) {
      Say("{} of the spool's files are in the wrong place, and are not used: {}", strays.size() - moved,
          MessageOf(first_failure));
    }
    return moved > 0;
  }

  // Stacks are named by revision, and revisions follow from the count of starts, which an index that is new
  // or old has too low.
  void CountEarlierStarts() {
    std::int64_t& starts = result_.contents.earlier_starts;
    for (const std::string& file : stack_files_) {
      if (const std::uint64_t revision = RevisionInName(file); revision > 0)
        starts = std::max<std::int64_t>(starts, revision / kRevisionsInOneRun + 1);
    }
  }

  absl::Status WriteSidecars() const {
    if (audit_.without_sidecar.empty()) return absl::OkStatus();
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<FrameRecord> frames,
                              index().FramesBelow(kAboveFormat1Numbers));
    for (const FrameRecord& frame : frames) {
      if (!audit_.without_sidecar.contains(frame.number)) continue;
      NIGHTJAR_ASSIGN_OR_RETURN(const auto observation, index().FindObservation(frame.observation_id));
      const std::string trailer = EncodeTrailer({frame, observation.value_or(ObservationRecord())});
      NIGHTJAR_RETURN_IF_ERROR(WriteFile(spool_.SidecarOf(frame.number), AsBytes(trailer)));
    }
    return absl::OkStatus();
  }

  // Their trailers go beside them, since a raw frame's only copy is never rewritten.
  void DescribeFormat1Files() const {
    if (const absl::Status written = WriteSidecars(); !written.ok())
      Log(LogLevel::kWarning, "frames of stored format 1 still depend on the index: {}", MessageOf(written));
  }

  void ReportMissingFrames() {
    if (audit_.missing.empty()) return;
    const auto first = index().FramesBelow(*audit_.missing.begin() + 1, 1);
    Say("the spool lacks {} of the index's frames, such as {}: it was copied at another time than the "
        "index, or has lost files; they fail until their files are restored or they are submitted again",
        audit_.missing.size(),
        first.ok() && !first->empty() ? first->front().name()
                                      : spool_.PathOf(*audit_.missing.begin()).string());
  }

  void ReportProducts() {
    const fs::path stacks = folder_ / kStacksFolder;
    absl::flat_hash_set<std::string_view> missing(product_files_.begin(), product_files_.end());
    std::vector<std::string_view> unknown;
    for (const std::string& file : stack_files_) {
      if (missing.erase(file) == 0 && file != "lost+found") unknown.push_back(file);
    }
    if (!missing.empty()) {
      Say("{} lacks {} of the index's products, such as {}: restore them, or finish their observations "
          "again; if the index is an old copy, the marks and exclusions made since then are lost",
          stacks.string(), missing.size(), *std::min_element(missing.begin(), missing.end()));
    }
    if (unknown.empty()) return;
    const std::string sentence = fmt::format(
        "the index does not know {} of the files in {}, such as {}: they stay there until you remove them",
        unknown.size(), stacks.string(), std::ranges::min(unknown));
    // A crash or an earlier repair leaves such files too, so by themselves they are no problem.
    if (result_.problems.empty()) return Log(LogLevel::kWarning, "{}", sentence);
    Say("{}", sentence);
  }

  const fs::path folder_;
  Spool& spool_;
  const SetAside set_aside_;
  Recovered result_;
  SpoolAudit audit_;
  std::vector<std::string> stack_files_, product_files_;  // that stacks/ has, and that the index names
};

}  // namespace

absl::StatusOr<Recovered> Recover(const fs::path& folder, Spool& spool) {
  return Recovery(folder, spool).Run();
}

absl::Status RecordStart(Index& index, const IndexContents& contents) {
  NIGHTJAR_RETURN_IF_ERROR(index.ForgetRemovals(contents.removals));
  return index.SetStarts(contents.earlier_starts + 1);
}

}  // namespace nightjar
