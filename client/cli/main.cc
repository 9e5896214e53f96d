#include <sys/resource.h>

#include "client/cli/commands/commands.h"

namespace {

// Each detector of a mosaic takes a dozen descriptors.
void RaiseDescriptorLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int main(int argc, char** argv) {
  namespace cli = nightjar::cli;
  RaiseDescriptorLimit();
  std::vector<cli::Command> commands;
  // clang-format off
  commands = {
      cli::ReduceCommand(),
      cli::SubmitCommand(),
      cli::FollowCommand(),
      cli::WatchCommand(),
      cli::StatusCommand(),
      cli::ListCommand(),
      cli::FinishCommand(),
      cli::FetchCommand(),
      cli::DeleteCommand(),
      cli::SimulateCommand(),
      cli::InspectCommand(),
      cli::CombineCommand(),
      cli::MosaicCommand(),
      cli::PictureCommand(),
      cli::SolveCommand(),
      cli::CatalogCommand(),
      cli::RecipeCommand(),
      cli::CompletionCommand(commands),
      cli::ManualCommand(commands),
  };
  // clang-format on
  return cli::Dispatch(commands, argc, argv);
}
