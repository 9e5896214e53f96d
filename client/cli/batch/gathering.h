// What a batch makes of its finished stacks together. They are files by now, so it does not matter which
// workers or daemons made them.
#pragma once

#include <map>
#include <string>

#include "client/cli/batch/product_folder.h"
#include "pipeline/geometry/grid.h"

namespace nightjar::cli {

// The observations that finishing left on their own pixels, but that their solved neighbours can place, by
// id. Finished again as this says, they too are resampled only once.
absl::StatusOr<std::map<std::string, GridRequest>> PlaceStragglers(const Report& report);

// Stages the mosaics, if wanted, and the tables of several filters. It fails only when it is interrupted: the
// report has the rest.
absl::Status GatherProducts(ProductFolder& folder, bool with_mosaics, Report& report);

}  // namespace nightjar::cli
