#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/daemons/search_flags.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"

namespace nightjar::cli {
namespace {

struct ListFlags {
  SearchFlags search;
  std::string detector;
  bool json = false;
  ServerFlags server;
};

absl::StatusOr<int> Run(const ListFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons,
                            flags.server.EachDaemon(ServerFlags::kQuery, flags.detector));
  NIGHTJAR_ASSIGN_OR_RETURN(const v1::ListObservationsRequest request, flags.search.Request(daemons));
  NIGHTJAR_ASSIGN_OR_RETURN(const Listing<v1::Observation> listing,
                            ListObservations(daemons, request, flags.json));
  std::vector<TableRow> rows = {
      {"NIGHT", "ID", "TARGET", "FILTER", "DETECTOR", "STATE", "FRAMES", "WORKSPACE", "DAEMON"}};
  for (const auto& [daemon, one] : listing.found) {
    const std::string server = daemons.size() > 1 ? daemons[daemon].address : "";
    if (flags.json) PrintObservation(one, true, server);
    rows.push_back({one.night(), one.id(), one.target(), one.filter(), one.detector(), NameOf(one.state()),
                    std::to_string(one.frames()), one.workspace(), server});
  }
  if (listing.found.empty()) {
    PrintNote("no observation matches");
  } else if (!flags.json) {
    PrintTable(rows);
  }
  return listing.complete ? kSuccess : kFailure;
}

}  // namespace

Command ListCommand() {
  auto flags = std::make_shared<ListFlags>();
  Command command{
      .name = "list",
      .summary = "Finds observations by night, target and state.",
      .description =
          "They are listed oldest first. A night runs from noon to noon, at the site that the headers give, "
          "or "
          "else in the daemon's time zone. The exit code is 1 if one of several daemons does not answer.",
      .options = flags->search.Options("Only this night's."),
      .examples = {{"Last night", "nightjar list --night last"},
                   {"Every night's stacks of a target", "nightjar list --target M31 --state finished"}},
      .run = [flags] { return Run(*flags); }};
  command.Add({{"--detector", "NAME", "Only this detector's. A proxy needs it.", &flags->detector}});
  command.Add(flags->server.OptionsForSeveral());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
