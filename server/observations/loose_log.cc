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
                              index.LooseAfter(last_number_ - kRecent));
    recent_.assign(records.begin(), records.end());
    return absl::OkStatus();
  });
}

void LooseLog::EndNoticesOf(const std::string& name) {
  for (LooseRecord& record : recent_) {
    if (!record.unused || FileOf(record) != name) continue;
    record.unused = false;
    storage_.Record([record](Index& index) { return index.Put(record); });
    changes_.Note();
  }
}

void LooseLog::Add(const FrameView& frame, std::function<void()> done) {
  std::lock_guard lock(mutex_);
  const LooseRecord record = RecordOfLoose(frame, ++last_number_);
  if (record.unused) EndNoticesOf(FileOf(record));
  std::erase_if(recent_, [&](const LooseRecord& other) {
    return other.number <= last_number_ - kRecent || KeyOfLoose(other) == KeyOfLoose(record);
  });
  recent_.push_back(record);
  storage_.Record([record](Index& index) { return index.Put(record); },
                  [done = std::move(done)](const absl::Status&) { done(); });
  changes_.Note();
}

void LooseLog::NoteReadable(const FrameRecord& frame) {
  std::lock_guard lock(mutex_);
  EndNoticesOf(frame.name());
}

void LooseLog::ForgetWorkspace(const std::string& workspace) {
  std::lock_guard lock(mutex_);
  std::erase_if(recent_, [&](const LooseRecord& record) { return record.workspace == workspace; });
  storage_.Record([workspace](Index& index) { return index.RemoveLooseIn(workspace); });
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

std::vector<FrameView> LooseLog::Unused() const {
  std::lock_guard lock(mutex_);
  std::vector<FrameView> frames;
  for (auto record = recent_.rbegin(); record != recent_.rend(); ++record) {
    if (record->unused) frames.push_back(ViewOfLoose(*record));
  }
  return frames;
}

absl::StatusOr<std::vector<FrameView>> LooseLog::All() const {
  std::vector<LooseRecord> records;
  NIGHTJAR_RETURN_IF_ERROR(storage_.Read([&](Index& index) {
    NIGHTJAR_ASSIGN_OR_RETURN(records, index.LooseAfter(0));
    return absl::OkStatus();
  }));
  // The index may not have caught up with the recent ones.
  std::lock_guard lock(mutex_);
  std::vector<FrameView> frames;
  for (const LooseRecord& record : records) {
    if (record.number <= last_number_ - kRecent) frames.push_back(ViewOfLoose(record));
  }
  for (const LooseRecord& record : recent_) frames.push_back(ViewOfLoose(record));
  return frames;
}

}  // namespace nightjar
