// Frames are resampled once, so the grid that stacks are to share must be known before they are finished.
#pragma once

#include <map>
#include <span>
#include <string>

#include "client/library/client.h"
#include "pipeline/geometry/grid.h"

namespace nightjar::cli {

struct ObservationAt {
  const client::Client* client;
  std::string id;
};

// Asks the daemons where the observations lie. Those that may meet another get a grid, by their ids. It fails
// only when a daemon stays away, or the call is cancelled.
absl::StatusOr<std::map<std::string, GridRequest>> PlanGrids(std::span<const ObservationAt> observations);

void AskForGrid(const GridRequest& request, client::FinishOptions& options);

}  // namespace nightjar::cli
