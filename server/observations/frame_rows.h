#pragma once

#include <array>
#include <deque>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/metrics/metrics.h"
#include "server/storage/storage.h"

namespace nightjar {

// An observation's frames with their latest results, in order of arrival. For one thread at a time.
class FrameRows {
 public:
  struct Row : StoredResult {
    std::shared_ptr<KeptFrame> frame;
    bool counted = true;  // in the metrics

    // What the row would hold once the frame had been reduced again to `next`.
    StoredResult With(FrameResult next) const;
  };

  explicit FrameRows(Metrics& metrics) : metrics_(metrics) {}

  const std::deque<Row>& all() const { return rows_; }
  std::size_t size() const { return rows_.size(); }
  const std::array<std::size_t, 5>& by_status() const { return by_status_; }  // indexed by FrameStatus
  const Row* Find(const std::string& frame_id) const;                         // null for none

  const Row& Add(Row row);
  // These need a frame that is here. The first says whether it has now been rejected or has failed, and the
  // second whether anything changed.
  bool Rewrite(const FrameResult& result);
  bool SetExcluded(const std::string& frame_id, bool excluded);

 private:
  void WarnOfCopy(Row& row);
  void Count(Row& row);

  Metrics& metrics_;
  std::deque<Row> rows_;
  absl::flat_hash_map<std::string, std::size_t> row_of_;
  absl::flat_hash_map<absl::Time, std::size_t> starts_;  // the first row with each
  std::array<std::size_t, 5> by_status_ = {};
};

}  // namespace nightjar
