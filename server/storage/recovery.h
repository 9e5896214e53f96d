// Brings the index and the spool to agree when the daemon starts, after a crash or a restore.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "server/storage/index.h"
#include "server/storage/spool.h"

namespace nightjar {

struct Recovered {
  std::unique_ptr<Index> index;
  IndexContents contents;
  std::int64_t next_number = 1;
  bool start_is_recorded = false;     // a full disk does not keep the daemon from starting
  std::vector<std::string> problems;  // what was amiss and what was done about it, for the operator
};

// The caller holds the folder's lock. A spool file that the index lacks is adopted or set aside, and so is an
// index that is damaged. Only files whose removal the index has recorded are deleted.
absl::StatusOr<Recovered> Recover(const std::filesystem::path& folder, Spool& spool);
// Counts the start that found these contents.
absl::Status RecordStart(Index& index, const IndexContents& contents);

}  // namespace nightjar
