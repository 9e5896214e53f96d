#pragma once

#include "client/cli/batch/report.h"

namespace nightjar::cli {

// Replaces each staged FITS product with its .fits.fz, and gives the report the new names. One that
// fails stays as it is, and is among the report's failures.
void CompressStaged(Report& report);

}  // namespace nightjar::cli
