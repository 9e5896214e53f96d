// The commands' declarations, written out for people.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"

namespace nightjar::cli {

// For a terminal.
std::string Help(const std::vector<Command>& commands);
std::string Help(const Command& command);

// In roff, for section 1.
std::string ManualPage(const std::vector<Command>& commands);
std::string ManualPage(const Command& command);

}  // namespace nightjar::cli
