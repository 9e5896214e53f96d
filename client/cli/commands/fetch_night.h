#pragma once

#include <filesystem>

#include "client/cli/daemons/daemons.h"

namespace nightjar::cli {

struct NightSaving {
  std::filesystem::path folder;  // which gets a folder for each collection
  bool compress = false, overwrite = false, json = false;
};

// Saves the products of the observations that `search` finds, which names a night. Gives the exit code.
absl::StatusOr<int> FetchNight(const Daemons& daemons, const v1::ListObservationsRequest& search,
                               const NightSaving& saving);

}  // namespace nightjar::cli
