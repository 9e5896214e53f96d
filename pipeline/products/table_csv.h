// Tables as CSV, for spreadsheets and scripts.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"

namespace nightjar {

// One cell: quoted, and after an apostrophe where a spreadsheet would take it for a formula.
std::string CsvText(std::string_view text);

// The first table of an encoded product, under a line of its columns' names. NaN is an empty cell.
// FailedPrecondition when it has no table.
absl::StatusOr<std::string> ProductCsv(const SharedBytes& product);

}  // namespace nightjar
