#pragma once

#include <filesystem>
#include <memory>
#include <optional>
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

  // Before it was migrated; 0 if it was made just now.
  std::int64_t found_format() const { return found_format_; }
  absl::StatusOr<IndexContents> Load();
  // Moves the write-ahead log into the file, which is then a whole index by itself.
  absl::Status Checkpoint();

  // The calls below belong inside this. It returns when they are on the disk.
  absl::Status Transaction(const std::function<absl::Status()>& work) { return database_->Transaction(work); }

  absl::Status Put(const ObservationRecord& observation);
  absl::Status Put(const FrameRecord& frame);
  absl::Status PutFinish(const std::string& observation_id, const FinishRecord& finish,
                         const std::vector<FrameResult>& results);
  absl::Status PutPlace(const std::string& observation_id, const std::string& frame_id,
                        const Affine& to_stack);
  absl::Status PutAlerts(const std::string& observation_id, const Alerts& alerts);
  absl::Status Reopen(const std::string& observation_id);
  absl::Status SetExcluded(const std::string& observation_id, const std::string& frame_id, bool excluded);
  absl::Status SetNote(const std::string& observation_id, const std::string& key,
                       const std::optional<std::string>& value);
  absl::Status SetStarts(std::int64_t starts);
  // The removal stays on record until it is forgotten, so that a file left by a crash is not adopted.
  absl::Status RemoveFrame(std::int64_t number);
  absl::Status ForgetRemovals(const std::vector<std::int64_t>& numbers);
  absl::Status RemoveObservation(const std::string& id);

 private:
  Index(std::unique_ptr<Database> database, std::int64_t found_format)
      : database_(std::move(database)), found_format_(found_format) {}
  absl::Status PutStack(const std::string& key, const FinishRecord& finish, const StackSummary& summary);
  absl::Status LoadObservations(std::vector<StoredObservation>* observations);
  absl::Status PutResult(const std::string& observation_id, const FrameResult& result);
  absl::Status LoadFrames(std::vector<FrameRecord>* frames);

  std::unique_ptr<Database> database_;
  std::int64_t found_format_;
};

// The files under stacks/ that the index knows.
std::set<std::string> StackFilesOf(const IndexContents& contents);

}  // namespace nightjar
