#include "server/storage/recovery.h"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "absl/time/clock.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/storage/data_folder.h"
#include "server/storage/journal.h"
#include "server/storage/migrations.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

// Format 1 counted frames from 1. Now each start counts on from the microseconds since 1970, so that a folder
// restored from a backup cannot give out the numbers that its original gave out later.
constexpr std::int64_t kAboveFormat1Numbers = 1'000'000'000'000;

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

// So that `nightjar submit` finds the FITS files among those set aside.
std::string SetAsideName(const fs::path& file) {
  const SharedBytes contents = MapFile(file).value_or(SharedBytes());
  const std::string_view text = AsText(contents.bytes);
  return file.stem().string() + (text.starts_with("SIMPLE  =")  ? ".fits"
                                 : text.starts_with("\x1f\x8b") ? ".fits.gz"
                                                                : ".frame");
}

class Recovery {
 public:
  Recovery(fs::path folder, Spool& spool) : folder_(std::move(folder)), spool_(spool), set_aside_(folder_) {}

  absl::StatusOr<Recovered> Run() && {
    NIGHTJAR_RETURN_IF_ERROR(CheckBackup());
    NIGHTJAR_ASSIGN_OR_RETURN(Spool::Listing listing, spool_.List());
    files_ = std::move(listing.numbers);
    const bool had_log = Exists(folder_ / (std::string(kIndexFile) + "-wal"));
    NIGHTJAR_RETURN_IF_ERROR(OpenIndex());
    const IndexContents& contents = result_.contents;
    // An index of another run, or one without its write-ahead log, may lack more than a crash costs.
    crashed_ =
        had_log && ReadTextFile(folder_ / kRunningFile).value_or("") == RunName(contents.earlier_starts);
    NIGHTJAR_RETURN_IF_ERROR(CompleteRemovals());
    PutStraysInPlace(listing.strays);
    result_.next_number =
        std::max({NumberFromClock(), contents.highest_removed + 1, files_.empty() ? 0 : *files_.rbegin() + 1,
                  contents.frames.empty() ? 0 : contents.frames.back().number + 1});
    NIGHTJAR_RETURN_IF_ERROR(SetAsideStrangers());
    NIGHTJAR_RETURN_IF_ERROR(result_.index->Transaction([&] {
      NIGHTJAR_RETURN_IF_ERROR(result_.index->ForgetRemovals(contents.removals));
      NIGHTJAR_RETURN_IF_ERROR(AdoptUnknownFiles());
      return CountStart();
    }));
    if (adopted_ > 0) {
      const std::int64_t earlier_starts = contents.earlier_starts;
      NIGHTJAR_ASSIGN_OR_RETURN(result_.contents, result_.index->Load());
      result_.contents.earlier_starts = earlier_starts;
    }
    DescribeFormat1Files();
    Report();
    result_.index->Checkpoint().IgnoreError();  // the write-ahead log serves as well
    // Without it, as on a full disk, the next crash is merely reported as a problem.
    WriteFile(folder_ / kRunningFile, AsBytes(RunName(contents.earlier_starts + 1)),
              {.overwrite = true, .sync = true})
        .IgnoreError();
    NIGHTJAR_RETURN_IF_ERROR(SyncPath(folder_));
    SyncPath(folder_ / "..").IgnoreError();  // the parent need not be readable
    return std::move(result_);
  }

 private:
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
    NIGHTJAR_ASSIGN_OR_RETURN(result_.contents, index->Load());
    result_.index = std::move(index);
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
    const std::int64_t found = result_.index->found_format();
    if (found == 0 && (!files_.empty() || !FilesUnder(folder_ / kStacksFolder).empty())) {
      Say("{} was missing or empty: {}", path.string(), kLost);
    } else if (found > 0 && found < StoredFormat()) {
      Log(LogLevel::kInfo, "{} went from stored format {} to {}", path.string(), found, StoredFormat());
    }
    return absl::OkStatus();
  }

  absl::Status CompleteRemovals() {
    std::vector<std::int64_t> numbers = result_.contents.removals;
    numbers.push_back(Spool::kProbeNumber);
    std::erase_if(numbers, [&](std::int64_t number) { return files_.erase(number) == 0; });
    for (const std::int64_t number : numbers) spool_.Remove(number);
    return spool_.FlushRemovals(numbers);
  }

  void PutStraysInPlace(const std::vector<fs::path>& strays) {
    std::size_t moved = 0;
    absl::Status first_failure;
    for (const fs::path& stray : strays) {
      const absl::StatusOr<std::int64_t> number = spool_.PutInPlace(stray);
      first_failure.Update(number.status());
      if (!number.ok()) continue;
      Log(LogLevel::kInfo, "{} is moved to {}", stray.string(), spool_.PathOf(*number).string());
      files_.insert(*number);
      ++moved;
      crashed_ = false;  // no crash brought this file
    }
    if (moved > 0)
      Say("{} of the spool's files were in the wrong place, and were moved to the right one", moved);
    if (moved < strays.size()) {
      Say("{} of the spool's files are in the wrong place, and are not used: {}", strays.size() - moved,
          MessageOf(first_failure));
    }
  }

  absl::Status SetFileAside(std::int64_t number, std::string_view reason) {
    const fs::path path = spool_.PathOf(number);
    NIGHTJAR_RETURN_IF_ERROR(set_aside_.Take(path, SetAsideName(path)));
    if (Exists(spool_.SidecarOf(number))) NIGHTJAR_RETURN_IF_ERROR(set_aside_.Take(spool_.SidecarOf(number)));
    Log(last_batch_ ? LogLevel::kInfo : LogLevel::kWarning, "{} is set aside: {}", path.string(), reason);
    files_.erase(number);
    if (!last_batch_) ++files_set_aside_;
    return absl::OkStatus();
  }

  // Format 1 gave the numbers of its newest frames out again once those were removed, so the last rows of an
  // old index may name other frames' files. The first row that has its own file vouches for all before it.
  absl::Status SetAsideStrangers() {
    const std::vector<FrameRecord>& frames = result_.contents.frames;
    for (auto row = frames.rbegin(); row != frames.rend(); ++row) {
      const FrameRecord& frame = *row;
      if (!files_.contains(frame.number)) continue;
      const absl::StatusOr<Trailer> trailer = spool_.TrailerOf(frame.number);
      if (absl::IsUnavailable(trailer.status())) break;
      if (trailer.ok() ? trailer->frame.checksum == frame.checksum : spool_.Verify(frame).ok()) break;
      NIGHTJAR_RETURN_IF_ERROR(
          SetFileAside(frame.number, fmt::format("it is damaged, or is not the frame {}", frame.name())));
    }
    return absl::OkStatus();
  }

  absl::Status AdoptUnknownFiles() {
    std::set<std::int64_t> unknown = files_;
    for (const FrameRecord& frame : result_.contents.frames) unknown.erase(frame.number);
    if (unknown.empty()) return absl::OkStatus();
    last_batch_ = crashed_ && unknown.size() <= Journal::kMostInBatch;
    for (const FrameRecord& frame : result_.contents.frames) numbers_[KeyOf(frame)] = frame.number;
    for (const StoredObservation& o : result_.contents.observations) observations_[o.record.id] = o.record;

    std::size_t left = unknown.size();
    for (const std::int64_t number : unknown) {
      absl::StatusOr<Trailer> trailer = spool_.TrailerOf(number);
      // A power cut can leave holes in the files of the last batch. Damage to others is found when they are
      // read, as for any frame, so that rebuilding an index need not read terabytes.
      absl::Status sound = trailer.status();
      if (left-- <= Journal::kMostInBatch && sound.ok() && !spool_.Verify(trailer->frame).ok())
        sound = absl::DataLossError("it fails its checksum");
      if (absl::IsUnavailable(sound)) {
        if (unreadable_++ == 0) unreadable_cause_ = MessageOf(sound);
      } else {
        NIGHTJAR_RETURN_IF_ERROR(sound.ok() ? Adopt(*std::move(trailer))
                                            : SetFileAside(number, MessageOf(sound)));
      }
    }
    for (const fs::path& folder : adopted_folders_) NIGHTJAR_RETURN_IF_ERROR(SyncPath(folder));
    return absl::OkStatus();
  }

  absl::Status Adopt(Trailer trailer) {
    Index& index = *result_.index;
    FrameRecord& frame = trailer.frame;
    if (const auto [known, is_new] = numbers_.emplace(KeyOf(frame), frame.number); !is_new) {
      if (files_.contains(known->second))
        return SetFileAside(frame.number, fmt::format("another file has its id, '{}'", frame.id));
      // The frame was removed and its id used again, after the index was copied.
      NIGHTJAR_RETURN_IF_ERROR(index.RemoveFrame(known->second));
      NIGHTJAR_RETURN_IF_ERROR(index.ForgetRemovals({std::exchange(known->second, frame.number)}));
    }
    if (!frame.observation_id.empty()) {
      const ObservationRecord& observation = ObservationFor(std::move(trailer.observation));
      frame.observation_id = observation.id;
      NIGHTJAR_RETURN_IF_ERROR(index.Put(observation));
      NIGHTJAR_RETURN_IF_ERROR(index.Reopen(observation.id));
    }
    // A client that sends it again is told that it is durable.
    const fs::path path = spool_.PathOf(frame.number);
    NIGHTJAR_RETURN_IF_ERROR(SyncPath(path));
    adopted_folders_.insert({path.parent_path(), path.parent_path().parent_path()});
    Log(LogLevel::kInfo, frame.log_fields(), "frame {} is adopted from {}", frame.id, path.string());
    ++adopted_;
    return index.Put(frame);
  }

  const ObservationRecord& ObservationFor(ObservationRecord wanted) {
    // A client may have given the id of a removed observation to another.
    for (;; wanted.id += "-recovered") {
      ObservationRecord& known = observations_.try_emplace(wanted.id, wanted).first->second;
      if (known.workspace != wanted.workspace ||
          (!known.detector.empty() && known.detector != wanted.detector))
        continue;
      wanted.updated = std::max(wanted.updated, known.updated);
      return known = wanted;
    }
  }

  // Stacks are named by revision, and revisions follow from the count of starts, which an index that is new
  // or old has too low.
  absl::Status CountStart() {
    std::int64_t& starts = result_.contents.earlier_starts;
    for (const fs::path& file : FilesUnder(folder_ / kStacksFolder)) {
      if (const std::uint64_t revision = RevisionInName(file.string()); revision > 0)
        starts = std::max<std::int64_t>(starts, revision / kRevisionsInOneRun + 1);
    }
    return result_.index->SetStarts(starts + 1);
  }

  // Their trailers go beside them, since a raw frame's only copy is never rewritten.
  void DescribeFormat1Files() const {
    std::map<std::string, ObservationRecord> observations;
    for (const StoredObservation& o : result_.contents.observations) observations[o.record.id] = o.record;
    for (const FrameRecord& frame : result_.contents.frames) {
      if (frame.number >= kAboveFormat1Numbers) break;
      const fs::path sidecar = spool_.SidecarOf(frame.number);
      if (!files_.contains(frame.number) || Exists(sidecar)) continue;
      const std::string trailer = EncodeTrailer({frame, observations[frame.observation_id]});
      if (const absl::Status written = WriteFile(sidecar, AsBytes(trailer)); !written.ok()) {
        return Log(LogLevel::kWarning, "frames of stored format 1 still depend on the index: {}",
                   MessageOf(written));
      }
    }
  }

  void Report() {
    const IndexContents& contents = result_.contents;
    if (last_batch_) {
      Log(LogLevel::kInfo,
          "the last run ended while it was storing frames: {} that were whole are adopted, and none that was "
          "durable is affected",
          adopted_);
    } else if (adopted_ > 0) {
      Say("the index lacked {} of the spool's frames, which were adopted, and their observations are open: "
          "if it was an old copy, the marks and exclusions made since then are lost",
          adopted_);
    }
    if (files_set_aside_ > 0) {
      Say("{} of the spool's files could not be adopted, and are now in {}: the log says why, and 'nightjar "
          "submit' takes those that are whole FITS files",
          files_set_aside_, set_aside_.folder().string());
    }
    if (unreadable_ > 0) {
      Say("{} of the spool's files are not in the index and cannot be read, so they wait for the next start "
          "({})",
          unreadable_, unreadable_cause_);
    }
    const auto lacks_file = [&](const FrameRecord& frame) { return !files_.contains(frame.number); };
    if (const auto first = std::ranges::find_if(contents.frames, lacks_file);
        first != contents.frames.end()) {
      Say("the spool lacks {} of the index's frames, such as {}: it was copied at another time than the "
          "index, or has lost files; they fail until their files are restored or they are submitted again",
          std::ranges::count_if(contents.frames, lacks_file), first->name());
    }
    ReportProducts();
  }

  void ReportProducts() {
    const fs::path stacks = folder_ / kStacksFolder;
    std::set<std::string> missing = StackFilesOf(result_.contents), unknown;
    for (const fs::path& file : FilesUnder(stacks)) {
      if (missing.erase(file) == 0) unknown.insert(file);
    }
    if (!missing.empty()) {
      Say("{} lacks {} of the index's products, such as {}: restore them, or finish their observations "
          "again; "
          "if the index is an old copy, the marks and exclusions made since then are lost",
          stacks.string(), missing.size(), *missing.begin());
    }
    if (unknown.empty()) return;
    const std::string sentence = fmt::format(
        "the index does not know {} of the files in {}, such as {}: they stay there until you remove them",
        unknown.size(), stacks.string(), *unknown.begin());
    // A crash or an earlier repair leaves such files too, so by themselves they are no problem.
    if (result_.problems.empty()) return Log(LogLevel::kWarning, "{}", sentence);
    Say("{}", sentence);
  }

  using FrameKey = std::tuple<std::string, std::string, std::string>;
  static FrameKey KeyOf(const FrameRecord& frame) { return {frame.workspace, frame.detector, frame.id}; }

  const fs::path folder_;
  Spool& spool_;
  const SetAside set_aside_;
  Recovered result_;
  std::set<std::int64_t> files_;  // that the spool has
  std::map<FrameKey, std::int64_t> numbers_;
  std::map<std::string, ObservationRecord> observations_;
  std::set<fs::path> adopted_folders_;
  std::size_t adopted_ = 0, files_set_aside_ = 0, unreadable_ = 0;
  std::string unreadable_cause_;
  bool crashed_ = false;     // the run that wrote the index did not stop cleanly
  bool last_batch_ = false;  // the unknown files are only those that it was storing
};

}  // namespace

absl::StatusOr<Recovered> Recover(const fs::path& folder, Spool& spool) {
  return Recovery(folder, spool).Run();
}

}  // namespace nightjar
