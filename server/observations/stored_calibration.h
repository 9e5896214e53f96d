// What a stored product's header says of its calibration, which finishing again must not lose unasked.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/calibration/matching.h"
#include "pipeline/fits/header.h"
#include "server/storage/storage.h"

namespace nightjar {

class StoredCalibration {
 public:
  explicit StoredCalibration(const Header& header);
  // Of the finishing's main product. Absent if there is none that can be read.
  static std::optional<StoredCalibration> Of(const Storage& storage,
                                             const std::optional<FinishRecord>& finish);

  // By keyword, as CalibrationGroup::Name gave them.
  const std::map<std::string, std::string>& masters() const { return masters_; }
  bool HasInHistory(std::string_view text) const;

 private:
  std::map<std::string, std::string> masters_;
  std::string history_;  // without blanks, since long lines are cut into cards
};

// Whether the master of that name was made from the group, which may have gained frames since.
bool IsSourceOf(const CalibrationGroup& group, const std::string& master);

}  // namespace nightjar
