// The names by which users ask for masters.
#pragma once

#include <string>
#include <vector>

#include "pipeline/calibration/library.h"
#include "pipeline/calibration/matching.h"

namespace nightjar {

struct LabelledGroup {
  const CalibrationGroup* group = nullptr;
  MasterLabel label;
};

// The groups that make a master.
std::vector<LabelledGroup> LabelMasters(const CalibrationGroups& groups);

// As CalibrationLibrary::FindMaster.
absl::StatusOr<LabelledGroup> FindLabelled(const CalibrationGroups& groups, const std::string& name);

}  // namespace nightjar
