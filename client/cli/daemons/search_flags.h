// The options that pick observations among those of many nights.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/daemons/daemons.h"

namespace nightjar::cli {

struct SearchFlags {
  std::string night, target, state, workspace;

  // `night_help` says what the command does with a night.
  std::vector<Option> Options(const std::string& night_help);
  // It asks the daemons which night is "last".
  absl::StatusOr<v1::ListObservationsRequest> Request(const Daemons& daemons) const;
};

}  // namespace nightjar::cli
