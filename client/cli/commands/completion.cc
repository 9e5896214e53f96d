#include "client/cli/completion.h"

#include <memory>

#include "client/cli/commands/commands.h"

namespace nightjar::cli {

Command CompletionCommand(const std::vector<Command>& commands) {
  auto shell = std::make_shared<std::string>();
  return {.name = "completion",
          .summary = "Prints a script that completes commands and options in a shell.",
          .options = {{"shell", "SHELL", "The shell.", shell.get(), {"bash", "zsh", "fish"}, true}},
          .examples = {{"In ~/.bashrc", "source <(nightjar completion bash)"}},
          .run = [shell, &commands] {
            fmt::print("{}", CompletionScript(commands, *shell));
            return kSuccess;
          }};
}

}  // namespace nightjar::cli
