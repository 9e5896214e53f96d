// Each is defined in the file of its name.
#pragma once

#include <vector>

#include "client/cli/command.h"

namespace nightjar::cli {

Command ReduceCommand();
Command SubmitCommand();
Command FollowCommand();
Command WatchCommand();
Command StatusCommand();
Command FinishCommand();
Command FetchCommand();
Command ListCommand();
Command DeleteCommand();
Command SimulateCommand();
Command InspectCommand();
Command CombineCommand();
Command MosaicCommand();
Command PictureCommand();
Command SolveCommand();
Command CatalogCommand();
Command RecipeCommand();

// These describe `commands`, which must outlive them.
Command CompletionCommand(const std::vector<Command>& commands);
Command ManualCommand(const std::vector<Command>& commands);

}  // namespace nightjar::cli
