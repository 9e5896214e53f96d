// A copy of a data folder that a daemon can start on, made while another daemon may be writing the original.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace nightjar {

// Returns a sentence on what was copied. `target` is new, empty or an earlier backup, which stays usable
// throughout and of which only the changes are copied. The source is not changed, whatever its format.
// FailedPrecondition if the earlier backup is of another folder.
// DataLoss means that the backup is complete but for files that the source has lost or damaged.
absl::StatusOr<std::string> BackUp(const std::filesystem::path& source, const std::filesystem::path& target);

}  // namespace nightjar
