// The masters that a finishing's products were made with.
#pragma once

#include <vector>

#include "pipeline/calibration/matching.h"
#include "server/storage/storage.h"

namespace nightjar {

// Stored format 1 did not record them. Its stacks' headers give their names and types, and no frames.
std::vector<UsedMaster> StoredMasters(const Storage& storage, const FinishRecord& finish);

// Whether a master that is known only by name was made from the group, which may have gained frames since.
bool IsSourceOf(const CalibrationGroup& group, const UsedMaster& master);

}  // namespace nightjar
