#include "client/cli/manual.h"

#include <filesystem>
#include <memory>

#include "client/cli/commands/commands.h"
#include "pipeline/fits/disk.h"

namespace nightjar::cli {

Command ManualCommand(const std::vector<Command>& commands) {
  auto folder = std::make_shared<std::string>();
  return {
      .name = "manual",
      .summary = "Writes the manual pages.",
      .options = {{"--out", "DIR", "Gets nightjar.1 and a page for each command.", folder.get(), {}, true}},
      .examples = {{"Read a page without installing it",
                    "nightjar manual --out man && man man/nightjar-reduce.1"}},
      .run = [folder, &commands]() -> absl::StatusOr<int> {
        std::filesystem::create_directories(*folder);
        const auto write = [&](const std::string& name, const std::string& page) {
          return WriteFile(*folder + "/" + name + ".1", std::as_bytes(std::span(page)), {.overwrite = true});
        };
        NIGHTJAR_RETURN_IF_ERROR(write("nightjar", ManualPage(commands)));
        for (const Command& command : commands) {
          NIGHTJAR_RETURN_IF_ERROR(write("nightjar-" + command.name, ManualPage(command)));
        }
        return kSuccess;
      }};
}

}  // namespace nightjar::cli
