#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {
namespace {

struct DeleteFlags {
  std::vector<std::string> observations;
  std::string workspace, detector;
  bool even_if_open = false, yes = false, json = false;
  ServerFlags server;
};

using Doomed = std::vector<Located<v1::Observation>>;

std::string InBrief(const v1::Observation& observation) {
  return fmt::format("{} ({}) of {}, with {}", observation.name(), observation.id(), observation.night(),
                     Counted(observation.frames(), "frame"));
}

// Unlike other commands, this one never takes the newest of several.
absl::StatusOr<Located<v1::Observation>> FindOnly(const Listing<v1::Observation>& listing,
                                                  const std::string& text) {
  if (text.empty()) return UsageError("an observation's id cannot be empty");
  NIGHTJAR_ASSIGN_OR_RETURN(Located<v1::Observation> found, FindObservation(listing, text));
  const auto namesakes = std::ranges::count_if(
      listing.found, [&](const auto& one) { return one.item.name() == text || one.item.target() == text; });
  if (found.item.id() == text || namesakes == 1) return found;
  return UsageError("{} observations have the name or target '{}': give ids, which 'nightjar list' shows",
                    namesakes, text);
}

absl::StatusOr<Doomed> NamedObservations(const Daemons& daemons, const std::vector<std::string>& texts) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Listing<v1::Observation> listing, ListObservations(daemons));
  Doomed doomed;
  for (const std::string& text : texts) {
    NIGHTJAR_ASSIGN_OR_RETURN(Located<v1::Observation> found, FindOnly(listing, text));
    const auto is_same = [&](const auto& other) { return IsSameObservation(other.item, found.item); };
    if (std::ranges::none_of(doomed, is_same)) doomed.push_back(std::move(found));
  }
  return doomed;
}

// Of all detectors, since all will go. Every daemon must answer.
absl::StatusOr<Doomed> ObservationsOfWorkspace(const Daemons& daemons, const std::string& workspace) {
  v1::ListObservationsRequest request;
  request.set_workspace(workspace);
  request.set_brief(true);
  Doomed doomed;
  for (std::size_t daemon = 0; daemon < daemons.size(); ++daemon) {
    NIGHTJAR_ASSIGN_OR_RETURN(auto observations, client::Client(daemons[daemon]).ListObservations(request));
    for (v1::Observation& observation : observations) doomed.push_back({daemon, std::move(observation)});
  }
  return doomed;
}

absl::Status CheckDeletable(const DeleteFlags& flags, const Doomed& doomed) {
  for (const auto& [daemon, observation] : doomed) {
    const std::string& detector = observation.detector();
    if (!flags.workspace.empty() && !flags.detector.empty() && !detector.empty() &&
        detector != flags.detector) {
      return UsageError(
          "a workspace goes with all its detectors, and this one has {} too: give ids, or no --detector",
          detector);
    }
    if (flags.even_if_open || observation.state() == v1::OBSERVATION_STATE_FINISHED) continue;
    return absl::FailedPreconditionError(
        fmt::format("{} ({}) is not finished, so nothing was deleted: finish it, or give --even-if-open",
                    observation.name(), observation.id()));
  }
  return absl::OkStatus();
}

// A camera may have gone on while the question waited.
absl::Status CheckUnchanged(const DeleteFlags& flags, const Daemons& daemons, const Doomed& listed) {
  std::set<std::pair<std::size_t, std::string>> agreed;
  for (const auto& [daemon, observation] : listed) agreed.emplace(daemon, observation.id());
  NIGHTJAR_ASSIGN_OR_RETURN(const Doomed present, ObservationsOfWorkspace(daemons, flags.workspace));
  for (const auto& [daemon, observation] : present) {
    if (agreed.contains({daemon, observation.id()})) continue;
    return absl::FailedPreconditionError(fmt::format("{} ({}) has begun meanwhile, so nothing was deleted",
                                                     observation.name(), observation.id()));
  }
  return CheckDeletable(flags, present);
}

absl::Status Confirm(const DeleteFlags& flags, const Doomed& doomed) {
  if (flags.yes) return absl::OkStatus();
  if (isatty(STDIN_FILENO) == 0) return UsageError("there is no terminal to confirm it on: give --yes");
  if (!flags.workspace.empty())
    PrintNote(fmt::format("this deletes the workspace {}, with its calibrations", flags.workspace));
  for (const auto& [daemon, observation] : doomed) PrintNote("this deletes " + InBrief(observation));
  std::cerr << "It cannot be undone. Delete? [y/N] " << std::flush;
  // Ctrl-C does not end a read.
  for (pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 100) <= 0;)
    NIGHTJAR_RETURN_IF_ERROR(CheckInterruption());
  std::string line;
  std::getline(std::cin, line);
  const std::string answer = LowerCase(Trimmed(line));
  return answer == "y" || answer == "yes" ? absl::OkStatus() : absl::CancelledError("nothing was deleted");
}

// Says what happened, and whether it went well.
bool Tell(const absl::Status& status, const std::string& what, const std::string& event, bool json) {
  if (!status.ok()) {
    PrintNote(fmt::format("cannot delete {}: {}", what, MessageOf(status)));
  } else if (json) {
    PrintLine(event);
  } else {
    PrintRow("deleted", what);
  }
  return status.ok();
}

absl::StatusOr<int> Run(const DeleteFlags& flags) {
  if (flags.observations.empty() == flags.workspace.empty())
    return UsageError("give observations or --workspace, and not both");
  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons,
                            flags.server.EachDaemon(ServerFlags::kWork, flags.detector));
  NIGHTJAR_ASSIGN_OR_RETURN(const Doomed doomed, flags.workspace.empty()
                                                     ? NamedObservations(daemons, flags.observations)
                                                     : ObservationsOfWorkspace(daemons, flags.workspace));
  if (doomed.empty())
    PrintNote(fmt::format("warning: no observation is in a workspace named '{}'", flags.workspace));
  NIGHTJAR_RETURN_IF_ERROR(CheckDeletable(flags, doomed));
  NIGHTJAR_RETURN_IF_ERROR(Confirm(flags, doomed));
  if (!flags.workspace.empty() && !flags.yes)
    NIGHTJAR_RETURN_IF_ERROR(CheckUnchanged(flags, daemons, doomed));

  bool all_went = true;
  if (flags.workspace.empty()) {
    for (const Located<v1::Observation>& one : doomed) {
      const client::Client client(ServerOf(daemons, one));
      all_went &= Tell(client.DeleteObservation(one.item.id(), flags.even_if_open), InBrief(one.item),
                       JsonEvent("removed", {}, {{"id", one.item.id()}}), flags.json);
    }
  } else {
    for (const client::ClientOptions& daemon : daemons) {
      all_went &= Tell(
          client::Client(daemon).DeleteWorkspace(flags.workspace),
          fmt::format("the workspace {} on {}", flags.workspace, daemon.address),
          JsonEvent("removed_workspace", {}, {{"workspace", flags.workspace}, {"server", daemon.address}}),
          flags.json);
    }
  }
  return all_went ? kSuccess : kFailure;
}

}  // namespace

Command DeleteCommand() {
  auto flags = std::make_shared<DeleteFlags>();
  Command command{
      .name = "delete",
      .summary = "Removes observations or a workspace from a daemon, for good.",
      .description =
          "An observation goes with its frames and products, and calibrations stay. A workspace goes with "
          "all its detectors' observations and calibrations. The command lists what will go, and asks first.",
      .options = {{"observations", "OBSERVATION", "Ids, or names or targets that only one observation has.",
                   &flags->observations},
                  {"--workspace", "NAME", "A whole workspace, on each of the daemons.", &flags->workspace},
                  {"--even-if-open", "", "Also deletes observations that are not finished.",
                   &flags->even_if_open},
                  {"--yes", "", "Does not ask. A script needs it.", &flags->yes},
                  {"--detector", "NAME", "Whose observations they are. A proxy needs it.", &flags->detector}},
      .examples = {{"An observation", "nightjar delete 20260114-213005-5f3a9c1e"},
                   {"A trial, from a script", "nightjar delete --workspace trial --even-if-open --yes"}},
      .run = [flags] { return Run(*flags); }};
  command.Add(flags->server.OptionsForSeveral());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
