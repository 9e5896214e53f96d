#include "server/observations/loose_log.h"

#include <algorithm>
#include <tuple>

#include "pipeline/base/status.h"

namespace nightjar {
namespace {

// The index has the same key.
auto KeyOfLoose(const LooseRecord& r) {
  return std::tie(r.workspace, r.detector, r.id, r.path, r.status);
}

const std::string& FileOf(const LooseRecord& record) {
  return record.path.empty() ? record.id : record.path;
}

// Cameras use the same names, but a file that cannot be read may have no detector.
bool IsOfFile(const LooseRecord& old, const std::string& name, const auto& frame) {
  return FileOf(old) == name && old.workspace == frame.workspace &&
         (old.detector == frame.detector || old.detector.empty() || frame.detector.empty());
}

FrameView ViewOfLoose(const LooseRecord& r) {
  return {.result = {.id = r.id, .status = r.status, .reason = r.reason, .warnings = r.warnings},
          .workspace = r.workspace,
          .detector = r.detector,
          .path = r.path,
          .type = r.type,
          .start = r.start,
          .exposure = r.exposure,
          .received = r.received,
          .latency = r.latency};
}

LooseRecord RecordOfLoose(const FrameView& frame, std::int64_t number) {
  const FrameResult& result = frame.result;
  return {.number = number,
          .workspace = frame.workspace,
          .detector = frame.detector,
          .id = result.id,
          .path = frame.path,
          .type = frame.type,
          .start = frame.start,
          .exposure = frame.exposure,
          .received = frame.received,
          .status = result.status,
          .reason = result.reason,
          .warnings = result.warnings,
          .latency = frame.latency,
          .unused = result.status != FrameStatus::kCalibration};
}

}  // namespace

absl::Status LooseLog::Restore() {
  return storage_.Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(last_number_, index.LastLooseNumber());
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<LooseRecord> records,
                              index.LooseAfter(last_number_ - kRecent, kRecent));
    recent_.assign(records.begin(), records.end());
    return absl::OkStatus();
  });
}

void LooseLog::EndNotices(const std::function<bool(const LooseRecord&)>& is_replaced) {
  for (LooseRecord& record : recent_) {
    if (!record.unused || !is_replaced(record)) continue;
    record.unused = false;
    storage_.Insist([record](Index& index) { return index.Put(record); });
    changes_.Note();
  }
}

void LooseLog::Add(const FrameView& frame, std::function<void()> done) {
  std::lock_guard lock(mutex_);
  const LooseRecord record = RecordOfLoose(frame, ++last_number_);
  if (record.unused)
    EndNotices([&](const LooseRecord& old) { return IsOfFile(old, FileOf(record), record); });
  std::erase_if(recent_, [&](const LooseRecord& other) {
    return other.number <= last_number_ - kRecent || KeyOfLoose(other) == KeyOfLoose(record);
  });
  recent_.push_back(record);
  storage_.Insist([record](Index& index) { return index.Put(record); },
                  [done = std::move(done)](const absl::Status&) { done(); });
  changes_.Note();
}

void LooseLog::NoteReadable(const std::string& name, const FrameRecord& frame) {
  std::lock_guard lock(mutex_);
  EndNotices([&](const LooseRecord& old) {
    // The very same file may have been refused for the detector that it was taken to be of.
    const bool same = !old.path.empty() && std::tie(old.workspace, old.path, old.id) ==
                                               std::tie(frame.workspace, frame.path, frame.id);
    return same || IsOfFile(old, name, frame);
  });
}

void LooseLog::ForgetWorkspace(const std::string& workspace) {
  std::lock_guard lock(mutex_);
  std::erase_if(recent_, [&](const LooseRecord& record) { return record.workspace == workspace; });
  storage_.Insist([workspace](Index& index) { return index.RemoveLooseIn(workspace); });
  changes_.Note();
}

void LooseLog::ForgetBefore(absl::Time received) {
  bool any = false;
  const absl::Status read = storage_.Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(any, index.HasLooseBefore(received));
    return absl::OkStatus();
  });
  std::lock_guard lock(mutex_);
  if (std::erase_if(recent_, [&](const LooseRecord& record) { return record.received < received; }) > 0)
    changes_.Note();
  if (any || !read.ok())
    storage_.Record([received](Index& index) { return index.RemoveLooseBefore(received); });
}

std::vector<FrameView> LooseLog::After(std::uint64_t* cursor) const {
  std::lock_guard lock(mutex_);
  const auto seen = static_cast<std::int64_t>(std::exchange(*cursor, last_number_));
  std::vector<FrameView> frames;
  for (const LooseRecord& record : recent_) {
    if (record.number > seen) frames.push_back(ViewOfLoose(record));
  }
  return frames;
}

std::uint64_t LooseLog::CursorAt(std::uint64_t cursor, absl::Time time) const {
  std::lock_guard lock(mutex_);
  const auto later =
      std::ranges::find_if(recent_, [&](const LooseRecord& one) { return one.received > time; });
  return std::min<std::uint64_t>(cursor, later == recent_.end() ? last_number_ : later->number - 1);
}

std::vector<FrameView> LooseLog::Unused() const {
  std::lock_guard lock(mutex_);
  std::vector<FrameView> frames;
  for (auto record = recent_.rbegin(); record != recent_.rend(); ++record) {
    if (record->unused) frames.push_back(ViewOfLoose(*record));
  }
  return frames;
}

absl::StatusOr<std::vector<FrameView>> LooseLog::All() const {
  // Frames wait for the same connection, so it is given back between pieces.
  constexpr std::int64_t kPiece = 1000;
  std::vector<FrameView> frames;
  for (std::int64_t read = 0;;) {
    std::unique_lock lock(mutex_);
    // The index may not have caught up with the recent ones.
    const std::int64_t last_old = last_number_ - kRecent;
    if (read >= last_old) {
      for (const LooseRecord& record : recent_) frames.push_back(ViewOfLoose(record));
      return frames;
    }
    lock.unlock();
    std::vector<LooseRecord> piece;
    NIGHTJAR_RETURN_IF_ERROR(storage_.Read([&](Index& index) {
      NIGHTJAR_ASSIGN_OR_RETURN(piece, index.LooseAfter(read, kPiece));
      return absl::OkStatus();
    }));
    std::erase_if(piece, [&](const LooseRecord& record) { return record.number > last_old; });
    read = std::ssize(piece) == kPiece ? piece.back().number : last_old;
    for (const LooseRecord& record : piece) frames.push_back(ViewOfLoose(record));
  }
}

}  // namespace nightjar
