// Opening and closing, and the frames. The rest is in storage_products.cc, storage_reads.cc and
// storage_room.cc.
#include "server/storage/storage.h"

#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/storage/decode.h"
#include "server/storage/recovery.h"
#include "server/storage/spool_audit.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemporaryFolder = "nightjar-temporary";

absl::Status NotKept(const KeptFrame& frame) {
  return absl::FailedPreconditionError(
      fmt::format("{}: it was not kept, because the spool is off", frame.record.name()));
}

// Spares the next start from listing the folders that have changed.
Storage::Recorder StampingOf(const Spool& spool) {
  return [&spool](Index& index) {
    const absl::StatusOr<SpoolAudit> audit = AuditSpool(spool, index);
    return audit.ok() ? audit->RecordStamps(index) : absl::OkStatus();  // that start will say why
  };
}

}  // namespace

Storage::Storage(StorageOptions options, Descriptor lock, HostAllocator allocate)
    : options_(std::move(options)),
      lock_(std::move(lock)),
      allocate_(std::move(allocate)),
      root_(mode() == SpoolMode::kTemporary ? options_.folder / kTemporaryFolder : options_.folder),
      spool_(root_),
      cache_(mode() == SpoolMode::kTemporary ? 0 : options_.cache_bytes),
      memory_(mode() == SpoolMode::kTemporary ? options_.cache_bytes : 0) {}

absl::StatusOr<std::unique_ptr<Storage>> Storage::Open(const StorageOptions& options, HostAllocator allocate,
                                                       IndexContents* contents) {
  NIGHTJAR_ASSIGN_OR_RETURN(Descriptor lock, LockFolder(options.folder));
  std::unique_ptr<Storage> storage(new Storage(options, std::move(lock), std::move(allocate)));
  storage->RemoveTemporaryFiles();
  NIGHTJAR_RETURN_IF_ERROR(MakeFolder(storage->root_ / kSpoolFolder));
  NIGHTJAR_RETURN_IF_ERROR(MakeFolder(storage->root_ / kStacksFolder));
  if (options.spool == SpoolMode::kTemporary) {
    storage->journal_ = std::make_unique<Journal>(nullptr);
  } else {
    NIGHTJAR_RETURN_IF_ERROR(storage->OpenIndex(contents));
  }
  return storage;
}

absl::Status Storage::OpenIndex(IndexContents* contents) {
  NIGHTJAR_ASSIGN_OR_RETURN(Recovered recovered, Recover(root_, spool_));
  NIGHTJAR_ASSIGN_OR_RETURN(reader_, Index::OpenToRead(root_ / kIndexFile));
  *contents = std::move(recovered.contents);
  next_number_ = first_number_ = recovered.next_number;
  spool_bytes_ = contents->frame_bytes;
  recovery_problems_ = std::move(recovered.problems);
  journal_ = std::make_unique<Journal>(std::move(recovered.index));
  if (!recovered.start_is_recorded) {
    const IndexContents found = {.earlier_starts = contents->earlier_starts, .removals = contents->removals};
    journal_->Post({.record = [found](Index& index) { return RecordStart(index, found); }, .insist = true});
    Record(nullptr).wait();  // so that the problem is known before anybody asks
  }
  return absl::OkStatus();
}

Storage::~Storage() {
  if (journal_) Checkpoint();
  journal_.reset();
  RemoveTemporaryFiles();
}

void Storage::RemoveTemporaryFiles() const {
  std::error_code ignored;
  fs::remove_all(options_.folder / kTemporaryFolder, ignored);
}

void Storage::Checkpoint() {
  Record(nullptr).wait();  // or the files of a removal might still be there
  Record(StampingOf(spool_));
  if (const absl::Status done = journal_->Checkpoint(); !done.ok())
    Log(LogLevel::kWarning, "a copy of the index needs its -wal file too: {}", MessageOf(done));
  std::error_code absent;
  fs::remove(root_ / kRunningFile, absent);
}

void Storage::SetStored(KeptFrame& frame, bool stored) {
  frame.damaged = !stored;
  if (frame.stored.exchange(stored) == stored) return;
  const auto change = static_cast<std::int64_t>(frame.record.size) * (stored ? 1 : -1);
  spool_bytes_ += change;
  if (frame.of_batch) spool_bytes_of_batches_ += change;
}

void Storage::Keep(const std::shared_ptr<KeptFrame>& frame, ObservationRecord observation, Payload payload,
                   std::shared_ptr<const RawFrame> raw, Recorder also,
                   std::function<void(const absl::Status&)> done) {
  const std::int64_t number = frame->record.number;
  // A long series must take no more memory than a short one, and its blocks are read back in order.
  constexpr std::size_t kMostHeldWithBlocks = 128 << 20;
  const bool may_stay = raw->info.series_length <= 1 || memory_.lent() < kMostHeldWithBlocks;
  const Budget::Loan loan =
      may_stay ? memory_.TryBorrow(std::max(payload.bytes.bytes.size(), PixelBytes(*raw))) : nullptr;
  bool stays_in_memory = false;
  {
    std::lock_guard lock(mutex_);
    stays_in_memory = held_.try_emplace(number, Held{payload, raw, loan}).first->second.loan != nullptr;
  }
  if (stays_in_memory) return done(absl::OkStatus());
  cache_.Put(number, std::move(raw));

  if (number % Spool::kFilesInFolder == 0 && number > first_number_) Record(StampingOf(spool_));
  last_frame_bytes_ = frame->record.size;
  const auto written = std::make_shared<bool>(false);
  journal_->Post({
      .write =
          [this, frame, written, observation = std::move(observation),
           payload = std::move(payload)](Spool::Unflushed* unflushed) {
            // A second copy is the chance to mend a file that has decayed unnoticed.
            *written = !frame->stored || absl::IsDataLoss(spool_.Read(frame->record, allocate_).status());
            return *written ? spool_.Write({frame->record, observation}, payload, unflushed)
                            : absl::OkStatus();
          },
      .record =
          [frame, written, also = std::move(also)](Index& index) {
            if (!*written) return absl::OkStatus();
            NIGHTJAR_RETURN_IF_ERROR(index.Put(frame->record));
            return also ? also(index) : absl::OkStatus();
          },
      .done =
          [this, frame, written, done = std::move(done)](const absl::Status& status) {
            if (*written) SetStored(*frame, status.ok());
            {
              std::lock_guard lock(mutex_);
              held_.erase(frame->record.number);
            }
            done(*written ? status : absl::OkStatus());
          },
      .file = number,
  });
}

std::optional<Storage::Held> Storage::FindHeld(const KeptFrame& frame) const {
  std::lock_guard lock(mutex_);
  const auto found = held_.find(frame.record.number);
  if (found == held_.end()) return std::nullopt;
  return found->second;
}

std::shared_ptr<const RawFrame> Storage::FindInMemory(const KeptFrame& frame) const {
  const std::optional<Held> held = FindHeld(frame);
  return held ? held->raw : cache_.Find(frame.record.number);
}

void Storage::NoteDamage(KeptFrame& frame, const absl::Status& failure) {
  if (frame.stored)
    Log(LogLevel::kError, frame.record.log_fields(), "frame {}: {}", frame.record.id, MessageOf(failure));
  SetStored(frame, false);
  frame.missed = true;
}

absl::StatusOr<Payload> Storage::Submitted(KeptFrame& frame) {
  if (!frame.loadable) return NotKept(frame);
  if (std::optional<Held> held = FindHeld(frame)) return std::move(held->payload);
  absl::StatusOr<Payload> payload = spool_.Read(frame.record, allocate_);
  if (absl::IsDataLoss(payload.status())) NoteDamage(frame, payload.status());
  return payload;
}

absl::StatusOr<std::shared_ptr<const RawFrame>> Storage::Load(KeptFrame& frame) {
  if (auto raw = FindInMemory(frame)) return raw;
  NIGHTJAR_ASSIGN_OR_RETURN(const Payload payload, Submitted(frame));
  NIGHTJAR_ASSIGN_OR_RETURN(auto raw, DecodeStored(frame.record, payload));
  cache_.Put(frame.record.number, raw);
  return raw;
}

absl::StatusOr<FrameInfo> Storage::Describe(KeptFrame& frame) {
  if (const auto raw = FindInMemory(frame)) return raw->info;
  if (!frame.loadable) return NotKept(frame);
  if (const absl::StatusOr<Payload> mapped = spool_.Map(frame.record); mapped.ok()) {
    if (absl::StatusOr<FrameInfo> info = DescribeStored(frame.record, *mapped); info.ok()) return info;
  }
  // Loading tells a damaged file from a frame that is no longer understood.
  NIGHTJAR_ASSIGN_OR_RETURN(const auto raw, Load(frame));
  return raw->info;
}

StoredFrame Storage::ForEngine(const std::shared_ptr<KeptFrame>& frame, FrameInfo info) {
  StoredFrame stored = {frame->record.id, std::move(info)};
  if (!frame->loadable) return stored;
  stored.load = [this, frame] { return Load(*frame); };
  stored.is_on_disk = [this, frame] { return !FindInMemory(*frame); };
  return stored;
}

std::future<absl::Status> Storage::Record(Recorder record) {
  return journal_->PostAwaited({.record = std::move(record)});
}

std::future<absl::Status> Storage::Insist(Recorder record) {
  return journal_->PostAwaited({.record = std::move(record), .insist = true});
}

void Storage::Record(Recorder record, std::function<void(const absl::Status&)> done) {
  journal_->Post({.record = std::move(record), .done = std::move(done)});
}

void Storage::Insist(Recorder record, std::function<void(const absl::Status&)> done) {
  journal_->Post({.record = std::move(record), .done = std::move(done), .insist = true});
}

std::future<absl::Status> Storage::Remove(std::vector<std::shared_ptr<KeptFrame>> frames, Recorder also) {
  std::vector<std::int64_t> numbers;
  for (const auto& frame : frames) numbers.push_back(frame->record.number);
  if (reader_) {
    std::lock_guard lock(mutex_);
    being_removed_.insert(numbers.begin(), numbers.end());
  }
  const auto outcome = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = outcome->get_future();
  const auto remove_rows = [numbers, also = std::move(also)](Index& index) {
    for (const std::int64_t number : numbers) NIGHTJAR_RETURN_IF_ERROR(index.RemoveFrame(number));
    return also ? also(index) : absl::OkStatus();
  };
  const auto remove_files = [this, numbers, outcome,
                             frames = std::move(frames)](const absl::Status& removed) {
    for (const auto& frame : frames) SetStored(*frame, false);
    if (removed.ok()) outcome->set_value(removed);  // unlinking is slow, and the next start would finish it
    DeleteFiles(frames);
    const bool flushed = reader_ && spool_.FlushRemovals(numbers).ok();
    // From here on, a file of such a number is one that the operator has put back.
    const auto forget = [numbers, flushed](Index& index) {
      return flushed ? index.ForgetRemovals(numbers) : absl::OkStatus();
    };
    // If the rows could not be removed, this commit tries again in the room that the files have left.
    const auto conclude = [this, numbers, outcome, removed](const absl::Status& status) {
      if (!removed.ok()) outcome->set_value(status);
      if (!status.ok()) return;
      std::scoped_lock lock(reader_mutex_, mutex_);
      for (const std::int64_t number : numbers) being_removed_.erase(number);
    };
    journal_->Post({.record = forget, .done = conclude, .insist = true});
  };
  journal_->Post({.record = remove_rows, .done = remove_files, .insist = true});
  return future;
}

void Storage::DeleteFiles(const std::vector<std::shared_ptr<KeptFrame>>& frames) {
  for (const auto& frame : frames) {
    const std::int64_t number = frame->record.number;
    spool_.Remove(number);
    cache_.Remove(number);
    std::lock_guard lock(mutex_);
    held_.erase(number);
    adopted_calibrations_.erase(number);
  }
}

}  // namespace nightjar
