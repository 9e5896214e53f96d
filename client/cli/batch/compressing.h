#pragma once

#include "absl/status/status.h"
#include "client/cli/batch/report.h"

namespace nightjar::cli {

// Replaces each staged FITS product with its .fits.fz, and gives the report the new names.
absl::Status CompressStaged(Report& report);

}  // namespace nightjar::cli
