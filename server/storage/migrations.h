// The stored formats of a data folder, and the way from each to the next.
#pragma once

#include <cstdint>

#include "server/storage/database.h"

namespace nightjar {

// The format that this daemon writes.
std::int64_t StoredFormat();

// Brings an index of any earlier format, or an empty file, to that format. Each step is one transaction, so a
// crash leaves the index whole in one format or the next. FailedPrecondition for a newer format.
// Returns the format that it found, which is 0 for an empty file.
absl::StatusOr<std::int64_t> Migrate(Database& database);

}  // namespace nightjar
