#include "server/observations/frame_rows.h"

#include <algorithm>
#include <utility>

#include "server/observations/arrival.h"

namespace nightjar {
namespace {

// Whether no other exposure of that detector can have the same start. Headers may give whole seconds, and
// some give only the minute or the day.
bool HasTellingStart(const FrameRecord& record) {
  return record.start && record.exposure >= 1 && absl::ToUnixMillis(*record.start) % 60'000 != 0;
}

}  // namespace

StoredResult FrameRows::Row::With(FrameResult next) const {
  // An excluded frame is not reduced again, so what was measured of it before stands.
  if (next.excluded)
    next.quality = result.quality, next.registration = result.registration, next.figures = result.figures;
  next.excluded = result.excluded;
  next.seconds = result.seconds;
  AddWarnings(read_warnings, &next);
  return {std::move(next), latency, read_warnings};
}

const FrameRows::Row* FrameRows::Find(const std::string& frame_id) const {
  const auto place = row_of_.find(frame_id);
  return place == row_of_.end() ? nullptr : &rows_[place->second];
}

void FrameRows::WarnOfCopy(Row& row) {
  const FrameRecord& record = row.frame->record;
  if (!HasTellingStart(record)) return;
  const auto [first, is_new] = starts_.emplace(*record.start, rows_.size());
  if (is_new) return;
  std::string warning = fmt::format(
      "it began at the same moment as {}: if it is a copy, exclude it, or the stack's noise is understated",
      rows_[first->second].frame->record.name());
  if (std::ranges::count(row.read_warnings, warning) == 0) row.read_warnings.push_back(std::move(warning));
}

void FrameRows::Count(Row& row) {
  if (row.counted || row.result.status == FrameStatus::kPending) return;
  row.counted = true;
  metrics_.CountOutcome(row.result.status);
}

const FrameRows::Row& FrameRows::Add(Row row) {
  WarnOfCopy(row);
  AddWarnings(row.read_warnings, &row.result);
  Count(row);
  row_of_[row.frame->record.id] = rows_.size();
  ++by_status_[static_cast<int>(row.result.status)];
  return rows_.emplace_back(std::move(row));
}

bool FrameRows::Rewrite(const FrameResult& result) {
  Row& row = rows_[row_of_.at(result.id)];
  const FrameStatus before = row.result.status, now = result.status;
  --by_status_[static_cast<int>(before)];
  ++by_status_[static_cast<int>(now)];
  row.result = row.With(result).result;
  if (now != before && now == FrameStatus::kFailed && row.counted) metrics_.CountLost();
  Count(row);
  return now != before && (now == FrameStatus::kFailed || now == FrameStatus::kRejected);
}

bool FrameRows::SetExcluded(const std::string& frame_id, bool excluded) {
  return std::exchange(rows_[row_of_.at(frame_id)].result.excluded, excluded) != excluded;
}

}  // namespace nightjar
