#include "server/storage/storage.h"

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/base/log.h"
#include "server/storage/decode.h"
#include "server/storage/recovery.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemporaryFolder = "nightjar-temporary";

absl::Status NotKept(const KeptFrame& frame) {
  return absl::FailedPreconditionError(
      fmt::format("{}: it was not kept, because the spool is off", frame.record.name()));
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
  std::unique_ptr<Index> index;
  if (options.spool != SpoolMode::kTemporary) {
    NIGHTJAR_ASSIGN_OR_RETURN(Recovered recovered, Recover(storage->root_, storage->spool_));
    index = std::move(recovered.index);
    *contents = std::move(recovered.contents);
    storage->next_number_ = recovered.next_number;
    storage->recovery_problems_ = std::move(recovered.problems);
  }
  storage->journal_ = std::make_unique<Journal>(std::move(index));
  return storage;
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
  if (const absl::Status done = journal_->Checkpoint(); !done.ok())
    Log(LogLevel::kWarning, "a copy of the index needs its -wal file too: {}", MessageOf(done));
  std::error_code absent;
  fs::remove(root_ / kRunningFile, absent);
}

std::shared_ptr<KeptFrame> Storage::Adopt(FrameRecord record) {
  auto frame = std::make_shared<KeptFrame>(std::move(record), true);
  SetStored(*frame, true);
  return frame;
}

void Storage::SetStored(KeptFrame& frame, bool stored) {
  frame.damaged = !stored;
  if (frame.stored.exchange(stored) == stored) return;
  const std::uint64_t size = frame.record.size, without_batches = frame.of_batch ? 0 : size;
  if (stored) {
    spool_bytes_ += size;
    spool_bytes_without_batches_ += without_batches;
  } else {
    spool_bytes_ -= size;
    spool_bytes_without_batches_ -= without_batches;
  }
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
  return Remove({}, std::move(record));
}

std::future<absl::Status> Storage::Remove(std::vector<std::shared_ptr<KeptFrame>> frames, Recorder also) {
  const auto outcome = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = outcome->get_future();
  journal_->Post({
      .record =
          [frames, also = std::move(also)](Index& index) {
            for (const auto& frame : frames)
              NIGHTJAR_RETURN_IF_ERROR(index.RemoveFrame(frame->record.number));
            return also ? also(index) : absl::OkStatus();
          },
      .done =
          [this, frames, outcome](const absl::Status& status) {
            for (const auto& frame : frames) SetStored(*frame, false);
            outcome->set_value(status);  // unlinking is slow, and the next start would finish it
            // Even when the index could not be changed: on a full disk this is what makes room.
            std::vector<std::int64_t> numbers;
            for (const auto& frame : frames) {
              numbers.push_back(frame->record.number);
              spool_.Remove(frame->record.number);
              cache_.Remove(frame->record.number);
              std::lock_guard lock(mutex_);
              held_.erase(frame->record.number);
            }
            // From here on, a file of such a number is one that the operator has put back.
            if (!numbers.empty() && mode() != SpoolMode::kTemporary && spool_.FlushRemovals(numbers).ok())
              journal_->Post({.record = [numbers](Index& index) { return index.ForgetRemovals(numbers); }});
          },
  });
  return future;
}

bool Storage::HoldStack(const std::string& file, const SharedBytes& bytes) {
  Budget::Loan loan = stack_memory_.TryBorrow(bytes.bytes.size());
  if (!loan) return false;
  std::lock_guard lock(mutex_);
  held_stacks_[file] = {bytes, std::move(loan)};
  return true;
}

absl::Status Storage::SaveStack(const std::string& file, const SharedBytes& bytes) {
  if (mode() == SpoolMode::kTemporary && HoldStack(file, bytes)) return absl::OkStatus();
  const absl::Status written =
      WriteFile(root_ / kStacksFolder / file, bytes.bytes, {.sync = mode() != SpoolMode::kTemporary});
  if (written.ok()) return written;
  return absl::ResourceExhaustedError("the finished stack cannot be stored: " + MessageOf(written));
}

std::optional<SharedBytes> Storage::FindHeldStack(const std::string& file) const {
  std::lock_guard lock(mutex_);
  const auto held = held_stacks_.find(file);
  return held == held_stacks_.end() ? std::nullopt : std::optional(held->second.first);
}

absl::StatusOr<SharedBytes> Storage::LoadStack(const std::string& file) const {
  if (const auto held = FindHeldStack(file)) return *held;
  return ReadFile(root_ / kStacksFolder / file);
}

absl::StatusOr<SharedBytes> Storage::MapStack(const std::string& file) const {
  if (const auto held = FindHeldStack(file)) return *held;
  return MapFile(root_ / kStacksFolder / file);
}

absl::Status Storage::CopyProducts(const FinishRecord& finish, const SetAside& destination) const {
  for (const StoredProduct& product : finish.products) {
    if (const absl::StatusOr<SharedBytes> contents = MapStack(product.file); contents.ok())
      NIGHTJAR_RETURN_IF_ERROR(destination.Copy(root_ / kStacksFolder / product.file, contents->bytes));
  }
  return absl::OkStatus();
}

void Storage::RemoveProducts(const FinishRecord& finish) {
  for (const StoredProduct& product : finish.products) {
    std::error_code ignored;
    fs::remove(root_ / kStacksFolder / product.file, ignored);
    std::lock_guard lock(mutex_);
    held_stacks_.erase(product.file);
  }
}

void Storage::Probe() {
  constexpr std::size_t kTrialBytes = 16 << 20;
  journal_->Post({.write =
                      [this](Spool::Unflushed* unflushed) {
                        const Trailer no_frame = {
                            {.settings = std::make_shared<Settings>(), .number = Spool::kProbeNumber}};
                        return spool_.Write(no_frame, {SharedBytes::Own(std::string(kTrialBytes, ' '))},
                                            unflushed);
                      },
                  .done = [this](const absl::Status&) { spool_.Remove(Spool::kProbeNumber); }});
}

fs::space_info Storage::space() const {
  std::error_code error;
  const fs::space_info space = fs::space(root_, error);
  return error ? fs::space_info() : space;
}

}  // namespace nightjar
