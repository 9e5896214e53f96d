// The data folder: the index, the spool and the finished stacks.
#pragma once

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/base/budget.h"
#include "server/storage/data_folder.h"
#include "server/storage/frame_cache.h"
#include "server/storage/journal.h"

namespace nightjar {

enum class SpoolMode {
  kOn,
  kOff,        // frames are not kept at all
  kTemporary,  // they are kept until the daemon stops: in memory while they fit, and never flushed
};

struct StorageOptions {
  std::filesystem::path folder;
  SpoolMode spool = SpoolMode::kOn;
  std::size_t cache_bytes = std::size_t{1} << 30;
};

// A frame that the daemon has taken.
struct KeptFrame {
  KeptFrame(FrameRecord record, bool loadable, bool of_batch = false)
      : record(std::move(record)), loadable(loadable), of_batch(of_batch) {}

  const FrameRecord record;
  const bool loadable;                // false when it came while the spool was off
  const bool of_batch;                // it came deferred, into a private workspace, since the daemon started
  std::atomic<bool> stored = false;   // it is in the spool and the index, and not known to be damaged
  std::atomic<bool> damaged = false;  // its file could not be written, or read again
  std::atomic<bool> missed = false;   // a read has failed; only the one who makes up for that clears it
};

// Any thread.
class Storage {
 public:
  using Recorder = std::function<absl::Status(Index&)>;

  // Locks the folder, and says in `contents` what it holds.
  static absl::StatusOr<std::unique_ptr<Storage>> Open(const StorageOptions& options, HostAllocator allocate,
                                                       IndexContents* contents);
  ~Storage();

  SpoolMode mode() const { return options_.spool; }
  std::int64_t NextNumber() { return next_number_++; }

  // Reads what the index has committed, on the caller's thread. It does nothing in a temporary folder.
  absl::Status Read(const std::function<absl::Status(Index&)>& read);
  // These two leave out the frames that are being removed. The second gives those of earlier runs.
  absl::StatusOr<std::optional<FrameRecord>> FindStored(const FrameRecord& namesake);
  absl::StatusOr<StoredCalibrations> EarlierCalibrations(const std::string& workspace,
                                                         const std::string& detector);
  // For a record from the index. A calibration frame is the same object each time, until it is removed.
  std::shared_ptr<KeptFrame> Adopt(FrameRecord record);

  // The frame can be loaded at once. `done` is called when it is stored, together with what `also` records.
  // Keeping it again writes it only if that failed, or if it has been found damaged.
  void Keep(const std::shared_ptr<KeptFrame>& frame, ObservationRecord observation, Payload payload,
            std::shared_ptr<const RawFrame> raw, Recorder also,
            std::function<void(const absl::Status&)> done);
  absl::StatusOr<std::shared_ptr<const RawFrame>> Load(KeptFrame& frame);
  absl::StatusOr<FrameInfo> Describe(KeptFrame& frame);
  absl::StatusOr<Payload> Submitted(KeptFrame& frame);
  // What the engine needs to read it again.
  StoredFrame ForEngine(const std::shared_ptr<KeptFrame>& frame, FrameInfo info);

  // Changes take effect in the order in which these are called.
  std::future<absl::Status> Record(Recorder record);
  // `done` is called on the journal's thread.
  void Record(Recorder record, std::function<void(const absl::Status&)> done);
  // For what is in force in memory already. If the disk refuses it, later commits try again.
  std::future<absl::Status> Insist(Recorder record);
  void Insist(Recorder record, std::function<void(const absl::Status&)> done);
  // `also` may be run more than once. On a full disk the files go first, to make room for it.
  std::future<absl::Status> Remove(std::vector<std::shared_ptr<KeptFrame>> frames, Recorder also);

  // In memory alone. False when there is no room.
  bool HoldStack(const std::string& file, const SharedBytes& bytes);
  // One file for each of the products. A failure is a problem until there is room for them all.
  absl::Status SaveProducts(const FinishRecord& finish, const std::vector<SharedBytes>& files);
  absl::StatusOr<SharedBytes> LoadStack(const std::string& file) const;
  // Free until touched: for headers.
  absl::StatusOr<SharedBytes> MapStack(const std::string& file) const;
  SetAside NewSetAside() const { return SetAside(root_); }
  // Those that are still there. The copies outlast RemoveProducts.
  absl::Status CopyProducts(const FinishRecord& finish, const SetAside& destination) const;
  void RemoveProducts(const FinishRecord& finish);
  void RemoveTemporaryFiles() const;
  // Before the process ends, so that a copy of the folder needs none of SQLite's other files, and the next
  // start expects no unfinished batch.
  void Checkpoint();

  // What was amiss with the folder when it was opened.
  const std::vector<std::string>& recovery_problems() const { return recovery_problems_; }
  // Reads the whole index, which a start has no time for.
  void CheckIndex(const std::function<bool()>& abandoned);
  // Absent unless the index has been found damaged since.
  std::optional<std::string> index_problem() const;
  // Why the disk takes no frames or no products.
  std::optional<std::string> problem() const;
  // Tries the writes that failed, which clears the problem if they work. A proxy sends no frames to an
  // unhealthy daemon.
  void Probe();
  std::uint64_t spool_bytes() const { return std::max<std::int64_t>(spool_bytes_, 0); }
  std::uint64_t spool_bytes_of_batches() const { return spool_bytes_of_batches_; }
  // Of all that grows: the spool, stacks/, set-aside/ and the index. Files that the daemon did not write as
  // frames or products in this run count from the last MeasureFiles.
  std::uint64_t UsedBytes();
  void MeasureFiles();
  std::uint64_t BytesOf(const StoredProduct& product) const;  // on the disk
  std::uint64_t cache_bytes() const { return cache_.bytes() + memory_.lent(); }
  // Of the disk under the folder; all 0 if that cannot be told.
  std::filesystem::space_info space() const;

 private:
  // A frame that is not on the disk yet, or in a temporary folder never needs to be.
  struct Held {
    Payload payload;
    std::shared_ptr<const RawFrame> raw;
    Budget::Loan loan;
  };

  Storage(StorageOptions options, Descriptor lock, HostAllocator allocate);
  std::optional<Held> FindHeld(const KeptFrame& frame) const;
  std::shared_ptr<const RawFrame> FindInMemory(const KeptFrame& frame) const;
  std::optional<SharedBytes> FindHeldStack(const std::string& file) const;
  void SetStored(KeptFrame& frame, bool stored);
  void NoteDamage(KeptFrame& frame, const absl::Status& failure);
  void NoteIndexDamage(const absl::Status& failure);
  absl::Status OpenIndex(IndexContents* contents);
  // On the journal's thread.
  void DeleteFiles(const std::vector<std::shared_ptr<KeptFrame>>& frames);
  void ProbeStacks();

  const StorageOptions options_;
  const Descriptor lock_;
  const HostAllocator allocate_;
  const std::filesystem::path root_;
  std::vector<std::string> recovery_problems_;
  Spool spool_;
  FrameCache cache_;
  Budget memory_;  // for what a temporary folder does not write
  Budget stack_memory_{std::size_t{512} << 20};
  std::atomic<std::int64_t> next_number_ = 1;
  std::int64_t first_number_ = 1;  // of this run
  std::atomic<std::int64_t> spool_bytes_ = 0, spool_bytes_of_batches_ = 0, other_file_bytes_ = 0;
  std::atomic<std::uint64_t> last_frame_bytes_ = 0;

  std::mutex reader_mutex_;  // before mutex_
  std::unique_ptr<Index> reader_;

  mutable std::mutex mutex_;
  std::map<std::int64_t, Held> held_;
  std::map<std::string, std::pair<SharedBytes, Budget::Loan>> held_stacks_;
  absl::flat_hash_map<std::int64_t, std::shared_ptr<KeptFrame>> adopted_calibrations_;
  std::set<std::int64_t> being_removed_;  // the reader may still see them
  std::optional<std::string> index_problem_, stacks_problem_;
  std::uint64_t room_for_stacks_ = 0;  // bytes, that the second lacked

  std::unique_ptr<Journal> journal_;
};

}  // namespace nightjar
