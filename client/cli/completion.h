// The commands' declarations, written out for shells.
#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"

namespace nightjar::cli {

// `shell` is bash, zsh or fish.
std::string CompletionScript(const std::vector<Command>& commands, const std::string& shell);

}  // namespace nightjar::cli
