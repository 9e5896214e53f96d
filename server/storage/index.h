#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/storage/database.h"
#include "server/storage/records.h"

namespace nightjar {

// The SQLite file that says what the data folder holds. For one thread at a time.
class Index {
 public:
  // Makes the file if there is none, migrates an older format, and refuses a newer one.
  static absl::StatusOr<std::unique_ptr<Index>> Open(const std::filesystem::path& path);
  // A second connection to an index that is open. It sees what is committed, and waits for no writer.
  static absl::StatusOr<std::unique_ptr<Index>> OpenToRead(const std::filesystem::path& path);

  // Before it was migrated; 0 if it was made just now.
  std::int64_t found_format() const { return found_format_; }
  // Reads every page. Open does so only for a file that is small or needs migrating.
  absl::Status CheckIntegrity(const std::function<bool()>& abandoned = {}) {
    return database_->CheckIntegrity(abandoned);
  }
  // Moves the write-ahead log into the file, which is then a whole index by itself.
  absl::Status Checkpoint();

  // The reads inside this see the index as it was at one moment.
  absl::Status Snapshot(const std::function<absl::Status()>& work) { return database_->Snapshot(work); }

  absl::StatusOr<IndexContents> Load();
  absl::StatusOr<std::optional<ObservationRecord>> FindObservation(const std::string& id);
  absl::StatusOr<StoredObservation> LoadObservation(const std::string& id);
  // Lists of frames are in order of their numbers.
  absl::StatusOr<std::vector<FrameRecord>> FramesOf(const std::string& observation_id);
  // The last `most` of them, or all for -1.
  absl::StatusOr<std::vector<FrameRecord>> FramesBelow(std::int64_t number, std::int64_t most = -1);
  absl::StatusOr<std::optional<FrameRecord>> FindFrame(const std::string& workspace,
                                                       const std::string& detector, const std::string& id);
  absl::StatusOr<StoredCalibrations> CalibrationsOf(const std::string& workspace, const std::string& detector,
                                                    std::int64_t below);
  // Of all detectors.
  absl::StatusOr<std::vector<FrameRecord>> CalibrationsBefore(absl::Time received);
  absl::StatusOr<std::set<std::int64_t>> FrameNumbers(std::int64_t from, std::int64_t below);
  // The spool's folders that have had frames, with their stamps; see spool_audit.h.
  absl::StatusOr<std::map<std::int64_t, std::int64_t>> SpoolFolders();
  // The highest that was ever stored, or 0.
  absl::StatusOr<std::int64_t> LastLooseNumber();
  absl::StatusOr<std::vector<LooseRecord>> LooseAfter(std::int64_t number, std::int64_t most);
  absl::StatusOr<bool> HasLooseBefore(absl::Time received);
  // Under stacks/.
  absl::StatusOr<std::vector<std::string>> ProductFiles();
  // The file never shrinks, but uses the room of removed rows again.
  absl::StatusOr<std::uint64_t> BytesOfRows();

  // The calls below belong inside this. It returns when they are on the disk.
  absl::Status Transaction(const std::function<absl::Status()>& work) { return database_->Transaction(work); }

  absl::Status Put(const ObservationRecord& observation);
  absl::Status Put(const FrameRecord& frame);
  // It replaces one of the same number, or of the same file and status.
  absl::Status Put(const LooseRecord& record);
  // Does nothing if the frame is not there.
  absl::Status PutJudgement(std::int64_t number, const Judgement& judgement);
  absl::Status PutFinish(const std::string& observation_id, const FinishRecord& finish,
                         const std::vector<StoredResult>& results);
  absl::Status PutResult(const std::string& observation_id, const StoredResult& result);
  // This opens a finished observation again, and PutFinish takes it away.
  absl::Status PutLive(const std::string& observation_id, const LiveRecord& live);
  absl::Status PutPlace(const std::string& observation_id, const std::string& frame_id,
                        const Affine& to_stack);
  // These two write only what differs from `stored`, which is what the index has now, or null if that is
  // unknown.
  absl::Status PutAlerts(const std::string& observation_id, const Alerts& alerts, const Alerts* stored);
  absl::Status PutTracks(const std::string& observation_id, const TrackRecords& tracks,
                         const TrackRecords* stored);
  absl::Status Reopen(const std::string& observation_id);
  absl::Status SetExcluded(const std::string& observation_id, const std::string& frame_id, bool excluded);
  absl::Status SetNote(const std::string& observation_id, const std::string& key,
                       const std::optional<std::string>& value);
  absl::Status SetStarts(std::int64_t starts);
  absl::Status SetSpoolFolder(std::int64_t folder, std::optional<std::int64_t> stamp);
  // The removal stays on record until it is forgotten, so that a file left by a crash is not adopted.
  absl::Status RemoveFrame(std::int64_t number);
  absl::Status ForgetRemovals(const std::vector<std::int64_t>& numbers);
  absl::Status RemoveObservation(const std::string& id);
  absl::Status RemoveLooseIn(const std::string& workspace);
  absl::Status RemoveLooseBefore(absl::Time received);

 private:
  Index(std::unique_ptr<Database> database, std::int64_t found_format)
      : database_(std::move(database)), found_format_(found_format) {}
  absl::Status PutStack(const std::string& key, const FinishRecord& finish, const StackSummary& summary);
  absl::Status PutCandidates(const std::string& observation_id, const Alerts& alerts, const Alerts* stored);
  absl::Status PutGrowth(const std::string& observation_id, const std::string& target,
                         const TrackRecord& track, std::size_t first);
  absl::Status RemoveLive(const std::string& observation_id);
  absl::Status RemoveFinish(const std::string& observation_id);
  absl::StatusOr<std::vector<ObservationOutline>> Outlines();
  absl::Status LoadFinish(const std::string& id, StoredObservation& observation);
  absl::Status LoadResults(const std::string& id, StoredObservation& observation);
  absl::StatusOr<std::optional<FinishRecord>> LoadStack(const std::string& key);
  absl::Status LoadLive(const std::string& id, StoredObservation& observation);
  absl::Status LoadTracks(const std::string& id, StoredObservation& observation);
  absl::Status LoadAlerts(const std::string& id, StoredObservation& observation);
  absl::StatusOr<std::shared_ptr<const Settings>> SettingsNumbered(std::int64_t number);
  // `sql` selects a frame's columns, and then those that `read_rest` takes.
  absl::StatusOr<std::vector<FrameRecord>> SelectFrames(const char* sql,
                                                        std::initializer_list<SqlValue> parameters,
                                                        const std::function<void(SqlRow&)>& read_rest = {});
  absl::StatusOr<std::vector<FrameRecord>> LastFrameOfEachDetector();

  std::unique_ptr<Database> database_;
  std::int64_t found_format_;
  std::map<std::int64_t, std::shared_ptr<const Settings>> settings_;  // those read so far, by number
};

}  // namespace nightjar
