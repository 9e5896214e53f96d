// Grids, between the pipeline's types and the API's.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "nightjar/v1/reducer.pb.h"
#include "pipeline/geometry/grid.h"

namespace nightjar {

void Fill(const Grid& grid, v1::Grid* message);

// Empty when it asks for none.
absl::StatusOr<std::optional<GridRequest>> GridRequestOf(const v1::FinishObservationRequest& request);

}  // namespace nightjar
