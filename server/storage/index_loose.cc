// The log of calibration frames and refused files.
#include "absl/strings/str_join.h"
#include "pipeline/base/status.h"
#include "server/storage/columns.h"
#include "server/storage/index.h"

namespace nightjar {
namespace {

#define LOOSE_COLUMNS                                                                        \
  "number, workspace, detector, id, path, type, start, exposure, received, status, reason, " \
  "warnings, " LATENCY_COLUMNS ", unused"

// Without --keep-days nothing else would bound the refusals, which take no room in the spool.
constexpr std::int64_t kMostLooseRows = 1'000'000;

LooseRecord ReadLoose(SqlRow& row) {
  LooseRecord record = {row.Integer(), row.Text(),
                        row.Text(),    row.Text(),
                        row.Text(),    ByName(kFrameTypes, row.Text()).value_or(FrameType::kUnknown)};
  if (const auto start = row.OptionalInteger()) record.start = absl::FromUnixNanos(*start);
  if (const double exposure = row.Real(); !std::isnan(exposure)) record.exposure = exposure;
  record.received = absl::FromUnixNanos(row.Integer());
  record.status = ByName(kFrameStatuses, row.Text()).value_or(FrameStatus::kFailed);
  record.reason = row.Text();
  record.warnings = Lines(row.Text());
  record.latency = ReadLatency(row);
  record.unused = row.Integer() != 0;
  return record;
}

}  // namespace

absl::StatusOr<std::int64_t> Index::LastLooseNumber() {
  std::int64_t last = 0;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT seq FROM sqlite_sequence WHERE name = 'loose_frames'", {},
                                          [&](SqlRow row) { last = row.Integer(); }));
  return last;
}

absl::StatusOr<std::vector<LooseRecord>> Index::LooseAfter(std::int64_t number, std::int64_t most) {
  std::vector<LooseRecord> records;
  NIGHTJAR_RETURN_IF_ERROR(
      database_->Run("SELECT " LOOSE_COLUMNS " FROM loose_frames WHERE number > ? ORDER BY number LIMIT ?",
                     {number, most}, [&](SqlRow row) { records.push_back(ReadLoose(row)); }));
  return records;
}

absl::StatusOr<bool> Index::HasLooseBefore(absl::Time received) {
  bool any = false;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run("SELECT 1 FROM loose_frames WHERE received < ? LIMIT 1",
                                          {Nanoseconds(received)}, [&](SqlRow) { any = true; }));
  return any;
}

absl::Status Index::Put(const LooseRecord& r) {
  const Latency& l = r.latency;
  NIGHTJAR_RETURN_IF_ERROR(database_->Run(
      "INSERT OR REPLACE INTO loose_frames (" LOOSE_COLUMNS
      ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {r.number, r.workspace, r.detector, r.id, r.path, Named(kFrameTypes, r.type), Nanoseconds(r.start),
       r.exposure.value_or(NAN), Nanoseconds(r.received), Named(kFrameStatuses, r.status), r.reason,
       absl::StrJoin(r.warnings, "\n"), l.receive, l.decode, l.queue, l.reduce, l.total, Whole(r.unused)}));
  return database_->Run("DELETE FROM loose_frames WHERE number <= ?", {r.number - kMostLooseRows});
}

absl::Status Index::RemoveLooseIn(const std::string& workspace) {
  return database_->Run("DELETE FROM loose_frames WHERE workspace = ?", {workspace});
}

absl::Status Index::RemoveLooseBefore(absl::Time received) {
  return database_->Run("DELETE FROM loose_frames WHERE received < ?", {Nanoseconds(received)});
}

}  // namespace nightjar
