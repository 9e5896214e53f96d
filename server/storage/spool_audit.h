// Compares the spool's files with the index's frames.
//
// Listing a year's files would take longer than the rest of a start. So the index keeps a *stamp* for each of
// the spool's folders: the folder's time of change when it last agreed with the index. Adding or removing a
// file changes that time, adding or removing a frame clears the stamp, and only such folders are listed.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "server/storage/index.h"
#include "server/storage/spool.h"

namespace nightjar {

// Format 1 counted frames from 1. Now each start counts on from the microseconds since 1970, so that a folder
// restored from a backup cannot give out the numbers that its original gave out later.
inline constexpr std::int64_t kAboveFormat1Numbers = 1'000'000'000'000;

struct SpoolAudit {
  std::set<std::int64_t> unknown;             // files that the index lacks
  std::set<std::int64_t> missing;             // frames without a file
  std::vector<std::filesystem::path> strays;  // *.frame files that are not at the path of any number
  std::set<std::int64_t> without_sidecar;     // files of format 1; their folders get no stamp
  // New ones, by folder. Absent for a folder that has gone with its frames.
  std::map<std::int64_t, std::optional<std::int64_t>> stamps;

  // Belongs inside a transaction, before any change to the index's frames.
  absl::Status RecordStamps(Index& index) const;
};

// Nothing else may be changing either.
absl::StatusOr<SpoolAudit> AuditSpool(const Spool& spool, Index& index);

}  // namespace nightjar
