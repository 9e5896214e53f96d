// How much of the disk the folder takes, and whether the disk has room for more.
#include <fcntl.h>
#include <unistd.h>

#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/storage/storage.h"

namespace nightjar {

std::filesystem::space_info Storage::space() const {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(root_, error);
  return error ? std::filesystem::space_info() : space;
}

void Storage::MeasureFiles() {
  other_file_bytes_ =
      static_cast<std::int64_t>(BytesUnder(root_ / kStacksFolder) + BytesUnder(root_ / kSetAsideFolder));
}

std::uint64_t Storage::UsedBytes() {
  std::uint64_t index_bytes = 0;
  Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(index_bytes, index.BytesOfRows());
    return absl::OkStatus();
  }).IgnoreError();  // which reports a damaged index
  return spool_bytes() + std::max<std::int64_t>(other_file_bytes_, 0) + index_bytes;
}

std::optional<std::string> Storage::problem() const {
  if (const auto frames = journal_->problem()) return "frames cannot be stored: " + *frames;
  std::lock_guard lock(mutex_);
  return stacks_problem_;
}

void Storage::Probe() {
  ProbeStacks();
  if (!journal_->problem()) return;
  // As much as the last frame, within reason.
  const auto bytes = std::clamp<std::uint64_t>(last_frame_bytes_, 256 << 10, 256 << 20);
  const auto write_trial = [this, bytes](Spool::Unflushed* unflushed) {
    const Trailer no_frame = {{.settings = std::make_shared<Settings>(), .number = Spool::kProbeNumber}};
    return spool_.Write(no_frame, {SharedBytes::Own(std::string(bytes, ' '))}, unflushed);
  };
  // The commit takes along the changes that insist.
  journal_->Post({.write = write_trial,
                  .record = [](Index&) { return absl::OkStatus(); },
                  .done = [this](const absl::Status&) { spool_.Remove(Spool::kProbeNumber); }});
}

void Storage::ProbeStacks() {
  std::unique_lock lock(mutex_);
  const std::uint64_t bytes = room_for_stacks_;
  if (!stacks_problem_) return;
  lock.unlock();
  // A trial that is bound to fail would take the frames' last room meanwhile. One that is not still tells of
  // quotas and permissions.
  const std::filesystem::path trial = root_ / kStacksFolder / ".nightjar-trial.part";
  std::error_code error;
  const std::filesystem::space_info disk = std::filesystem::space(trial.parent_path(), error);
  if (!error && disk.available < bytes) return;
  const Descriptor file(open(trial.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  unlink(trial.c_str());
  if (!file || posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) != 0) return;
  lock.lock();
  if (room_for_stacks_ != bytes) return;
  Log(LogLevel::kWarning, "there is room for products again");
  stacks_problem_.reset();
  room_for_stacks_ = 0;
}

}  // namespace nightjar
