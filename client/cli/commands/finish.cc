#include <atomic>

#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/daemons/detector_table.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"

namespace nightjar::cli {
namespace {

struct FinishFlags {
  std::vector<std::string> observations;
  std::string detector;
  bool all = false, allow_less_calibrated = false, json = false;
  ServerFlags server;
};

absl::StatusOr<Listing<v1::Observation>> Choose(const Daemons& daemons, const FinishFlags& flags) {
  if (flags.all && !flags.observations.empty()) return UsageError("give observations or --all, not both");
  v1::ListObservationsRequest request;
  if (flags.all) request.set_workspace("");
  NIGHTJAR_ASSIGN_OR_RETURN(Listing<v1::Observation> listing, ListObservations(daemons, request));
  if (flags.all) {
    std::erase_if(listing.found, [&](const auto& one) {
      return one.item.state() == v1::OBSERVATION_STATE_FINISHED ||
             (listing.narrowed && one.item.detector().empty());
    });
    return listing;
  }
  Listing<v1::Observation> chosen{.complete = listing.complete};
  for (const std::string& text :
       flags.observations.empty() ? std::vector<std::string>{""} : flags.observations) {
    NIGHTJAR_ASSIGN_OR_RETURN(chosen.found.emplace_back(), FindObservation(listing, text));
  }
  return chosen;
}

// Finishing them all would otherwise leave no sign of a split.
bool WarnOfSplits(const Daemons& daemons, const Listing<v1::Observation>& chosen) {
  DetectorTable table;
  for (const auto& [daemon, observation] : chosen.found) table.Note(daemons[daemon].address, observation);
  const std::vector<Split> splits = table.Splits();
  for (const Split& split : splits) PrintNote(split.InWords());
  return !splits.empty();
}

absl::StatusOr<int> Run(const FinishFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons,
                            flags.server.EachDaemon(ServerFlags::kWork, flags.detector));
  NIGHTJAR_ASSIGN_OR_RETURN(const Listing<v1::Observation> chosen, Choose(daemons, flags));
  const bool split = WarnOfSplits(daemons, chosen);
  ProgressBar bar("stacking", chosen.found.size());
  std::atomic<int> exit_code = chosen.complete && !split ? kSuccess : kFailure;
  OnEachDaemon(daemons, [&](std::size_t daemon) {
    const std::string server = daemons.size() > 1 ? daemons[daemon].address : "";
    for (const Located<v1::Observation>& one : chosen.found) {
      if (one.daemon != daemon) continue;
      const absl::StatusOr<client::FinishedObservation> finished =
          client::Client(ServerOf(daemons, one))
              .FinishObservation(one.item.id(), {.allow_less_calibrated = flags.allow_less_calibrated});
      if (!finished.ok()) {
        exit_code = kFailure;
        PrintNote(fmt::format("cannot finish {} ({}){}: {}", one.item.name(), one.item.id(),
                              server.empty() ? "" : " on " + server, MessageOf(finished.status())));
        if (absl::IsUnavailable(finished.status()) || absl::IsCancelled(finished.status())) return;
        bar.Advance();
        continue;
      }
      for (const v1::FrameResult& frame : finished->frames) {
        if (frame.status() != v1::FRAME_STATUS_STACKED) PrintFrame(frame, flags.json, server);
      }
      PrintObservation(finished->observation, flags.json, server);
      if (finished->observation.stack().frames() == 0) exit_code = kFailure;
      bar.Advance();
    }
  });
  return exit_code.load();
}

}  // namespace

Command FinishCommand() {
  auto flags = std::make_shared<FinishFlags>();
  Command command{
      .name = "finish",
      .summary = "Has a daemon compute an observation's finished stack.",
      .description =
          "The stack is computed from the raw frames, and the daemon keeps it for 'nightjar fetch'. "
          "Frames that were left out are printed with the reason, and do not change the exit code. A later "
          "frame opens the observation again.",
      .options = {{"observations", "OBSERVATION", "Ids, names or targets. Default: the newest observation.",
                   &flags->observations},
                  {"--all", "", "Every open observation of the shared workspace.", &flags->all},
                  {"--allow-less-calibrated", "",
                   "Replace a stored product even if a calibration that it had is missing.",
                   &flags->allow_less_calibrated},
                  {"--detector", "NAME", "Only this detector's. A proxy needs it.", &flags->detector}},
      .examples = {{"Finish a target and take its stack",
                    "nightjar finish M31 && nightjar fetch M31 --out M31.fits"},
                   {"At dawn", "nightjar finish --all"}},
      .run = [flags] { return Run(*flags); }};
  command.Add(flags->server.OptionsForSeveral());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
