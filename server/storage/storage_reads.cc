// Reading the index while the daemon runs, for what it does not keep in memory.
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/base/log.h"
#include "server/storage/storage.h"

namespace nightjar {

absl::Status Storage::Read(const std::function<absl::Status(Index&)>& read) {
  if (!reader_) return absl::OkStatus();
  std::lock_guard lock(reader_mutex_);
  absl::Status status = reader_->Snapshot([&] { return read(*reader_); });
  NoteIndexDamage(status);
  return status;
}

absl::StatusOr<std::optional<FrameRecord>> Storage::FindStored(const FrameRecord& namesake) {
  std::optional<FrameRecord> found;
  NIGHTJAR_RETURN_IF_ERROR(Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(found, index.FindFrame(namesake.workspace, namesake.detector, namesake.id));
    std::lock_guard lock(mutex_);
    if (found && being_removed_.contains(found->number)) found.reset();
    return absl::OkStatus();
  }));
  return found;
}

absl::StatusOr<StoredCalibrations> Storage::EarlierCalibrations(const std::string& workspace,
                                                                const std::string& detector) {
  StoredCalibrations stored;
  NIGHTJAR_RETURN_IF_ERROR(Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(stored, index.CalibrationsOf(workspace, detector, first_number_));
    std::lock_guard lock(mutex_);
    for (std::size_t k = stored.frames.size(); k-- > 0;) {
      if (!being_removed_.contains(stored.frames[k].number)) continue;
      stored.frames.erase(stored.frames.begin() + static_cast<std::ptrdiff_t>(k));
      stored.judgements.erase(stored.judgements.begin() + static_cast<std::ptrdiff_t>(k));
    }
    return absl::OkStatus();
  }));
  return stored;
}

std::shared_ptr<KeptFrame> Storage::Adopt(FrameRecord record) {
  auto frame = std::make_shared<KeptFrame>(std::move(record), true);
  frame->stored = true;  // its bytes are counted already
  if (!frame->record.observation_id.empty()) return frame;
  std::lock_guard lock(mutex_);
  return adopted_calibrations_.try_emplace(frame->record.number, frame).first->second;
}

void Storage::CheckIndex(const std::function<bool()>& abandoned) {
  if (!reader_) return;
  // On a connection of its own, since frames wait for the other.
  const absl::StatusOr<std::unique_ptr<Index>> index = Index::OpenToRead(root_ / kIndexFile);
  NoteIndexDamage(index.ok() ? (*index)->CheckIntegrity(abandoned) : index.status());
}

void Storage::NoteIndexDamage(const absl::Status& failure) {
  if (!absl::IsDataLoss(failure)) return;
  std::lock_guard lock(mutex_);
  if (index_problem_) return;
  index_problem_ = fmt::format(
      "the index is damaged ({}): restore a backup, or restart the daemon to make a new one from the spool",
      MessageOf(failure));
  Log(LogLevel::kError, "{}", *index_problem_);
  WriteFile(root_ / kDamagedIndexFile, {}, {.overwrite = true})
      .IgnoreError();  // the next run would find it too
}

std::optional<std::string> Storage::index_problem() const {
  std::lock_guard lock(mutex_);
  return index_problem_;
}

}  // namespace nightjar
