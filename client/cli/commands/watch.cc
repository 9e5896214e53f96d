#include <atomic>
#include <map>

#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/daemons/camera_view.h"
#include "client/cli/daemons/recent.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"
#include "client/cli/watching/candidates.h"
#include "client/cli/watching/ds9.h"
#include "client/cli/watching/targets.h"

namespace nightjar::cli {
namespace {

struct WatchFlags {
  std::string observation, detector, workspace;
  std::string stack, preview, frame;
  bool until_finished = false, json = false;
  RecentFlags recent;
  TargetFlags targets;
  Ds9Flags ds9;
  ServerFlags server;

  bool has_condition() const { return until_finished || targets.until_goal; }
};

// Keeps each product that was asked for in its one file, and the stack in DS9.
absl::StatusOr<client::ProductSink> KeepProducts(const WatchFlags& flags) {
  client::ProductSink ds9;
  if (flags.ds9.wanted) {
    NIGHTJAR_ASSIGN_OR_RETURN(ds9, ShowInDs9(flags.ds9));
  }
  const auto path_for = [&flags](const v1::ProductInfo& info) {
    if (info.kind() == v1::PRODUCT_KIND_PREVIEW) return flags.preview;
    return info.kind() == v1::PRODUCT_KIND_REDUCED_FRAME ? flags.frame : flags.stack;
  };
  return
      [&flags, path_for, ds9, save = client::SaveProducts(path_for, true)](const client::ProductPart& part) {
        if (ds9) NIGHTJAR_RETURN_IF_ERROR(ds9(part));
        if (path_for(part.info).empty()) return absl::OkStatus();
        NIGHTJAR_RETURN_IF_ERROR(save(part));
        if (part.last()) PrintProduct(part.info, path_for(part.info), flags.json);
        return absl::OkStatus();
      };
}

// Fetches what a subscription would send after its last event.
absl::Status KeepLastProducts(const client::Client& client, const v1::SubscribeRequest& subscription,
                              const client::ProductSink& sink, const std::string& id) {
  v1::FetchProductRequest request;
  request.set_observation_id(id);
  for (const auto& [kind, wanted] : {std::pair(v1::PRODUCT_KIND_STACK, subscription.stacks()),
                                     std::pair(v1::PRODUCT_KIND_PREVIEW, subscription.previews())}) {
    request.set_kind(kind);
    if (wanted) NIGHTJAR_RETURN_IF_ERROR(client.FetchProduct(request, sink));
  }
  return absl::OkStatus();
}

// Tells the daemon which finished observations to pass over, so that it need not load them. Returns how many.
absl::StatusOr<std::size_t> PassOverEarlier(const client::Client& client, v1::SubscribeRequest& request) {
  v1::ListObservationsRequest among;
  if (request.has_workspace()) among.set_workspace(request.workspace());
  among.set_detector(request.detector());
  NIGHTJAR_ASSIGN_OR_RETURN(const RecentObservations recent, ListRecent(client, among));
  if (recent.earlier.empty()) return 0;
  request.mutable_resumption()->mutable_passed_over()->Add(recent.earlier.begin(), recent.earlier.end());
  auto& known = *request.mutable_resumption()->mutable_observations();
  for (const v1::Observation& one : recent.shown)
    known[one.id()] = one.state() == v1::OBSERVATION_STATE_FINISHED ? one.stack_revision() : 0;
  return recent.earlier.size();
}

// One daemon's subscription. `camera` is null unless others run beside it. A stop of `done` ends them all.
// `keep` is a copy, since a sink holds the product that is under way.
absl::StatusOr<int> WatchDaemon(const WatchFlags& flags, const client::ClientOptions& server,
                                v1::SubscribeRequest request, client::ProductSink keep,
                                const std::stop_source& done, CameraView* camera, std::size_t daemon) {
  client::ClientOptions until_done = server;
  until_done.stop = done.get_token();
  if (camera) until_done.on_outage = std::bind_front(&CameraView::OnDown, camera, daemon);
  const client::Client client(until_done);
  // Among several daemons only the subscription waits for one that is away, so that it says when that is.
  until_done.on_outage = nullptr;
  if (camera) until_done.connect_timeout = until_done.patience = absl::ZeroDuration();
  const client::Client forecasts(until_done);
  const std::string from = camera ? server.address : "";
  if (request.observation_id().empty() && flags.recent.LeavesOutEarlier(flags.json)) {
    const absl::StatusOr<std::size_t> earlier = PassOverEarlier(client, request);
    if (done.stop_requested()) return kSuccess;
    NIGHTJAR_RETURN_IF_ERROR(earlier.status());
    if (!flags.json && !camera) PrintEarlier(*earlier, "observation");
  }

  bool caught_up = false, removed = false;
  v1::Observation finished;
  // By observation: its finished stack's revision, or 0. After an outage, the daemon tells of them all again.
  std::map<std::string, std::uint64_t> finishings;
  TargetPrinter targets(flags.json, flags.targets.until_goal);
  int exit_code = flags.targets.until_goal ? kFailure : kSuccess;
  client::Watcher watcher{
      .on_product = keep, .stop = done.get_token(), .shared_pieces = flags.frame.empty() ? 0 : 2};
  watcher.on_observation = [&](const v1::ObservationEvent& event) {
    for (const v1::FrameResult& frame : event.frames()) PrintFrame(frame, flags.json, from);
    PrintObservation(event.observation(), flags.json, from);
    if (camera) camera->OnObservation(daemon, event.observation());
    const v1::Observation& observation = event.observation();
    const bool is_finished = observation.state() == v1::OBSERVATION_STATE_FINISHED;
    const std::uint64_t finishing = is_finished ? observation.stack_revision() : 0;
    const bool is_news = std::exchange(finishings[observation.id()], finishing) != finishing;
    const bool awaited = flags.until_finished && is_news && (caught_up || !flags.observation.empty());
    const absl::StatusOr<std::optional<int>> verdict = targets.Show(forecasts, event.observation());
    if (!verdict.ok() && !absl::IsNotFound(verdict.status()) && !absl::IsUnavailable(verdict.status()) &&
        !done.stop_requested()) {
      PrintWarningOnce("no forecast: " + MessageOf(verdict.status()));
    }
    const bool settled = flags.targets.until_goal && verdict.ok() && verdict->has_value();
    if (settled) exit_code = **verdict;
    if (settled || (awaited && is_finished)) {
      if (done.request_stop()) finished = event.observation();
    }
  };
  CandidatePrinter candidates(flags.json);
  watcher.on_candidates = [&](const v1::CandidateList& list) { candidates.Show(list); };
  watcher.on_other_frame = [&](const v1::FrameResult& frame) { PrintFrame(frame, flags.json, from); };
  watcher.on_caught_up = [&] {
    const bool again = std::exchange(caught_up, true);
    if (camera) return camera->OnCaughtUp(daemon);
    if (again) return;
    flags.json ? PrintLine(JsonEvent("caught_up", {}))
               : PrintNote("watching " + server.address + "; Ctrl-C stops");
  };
  watcher.on_removed = [&](const std::string& id) {
    flags.json ? PrintLine(JsonEvent("removed", {}, {{"id", id}})) : PrintRow("removed", id);
    if (camera) camera->OnRemoved(daemon, id);
    if (id == request.observation_id() && done.request_stop()) removed = true;
  };

  const absl::Status status = client.Watch(request, watcher);
  if (Interruption().stop_requested()) return kSuccess;
  NIGHTJAR_RETURN_IF_ERROR(status);
  if (removed && flags.has_condition())
    return absl::NotFoundError("the observation was removed while it was waited for");
  if (finished.stack().frames() > 0)
    NIGHTJAR_RETURN_IF_ERROR(KeepLastProducts(client::Client(server), request, keep, finished.id()));
  return exit_code;
}

int WatchCamera(const WatchFlags& flags, Daemons daemons, const v1::SubscribeRequest& request,
                const client::ProductSink& keep, const std::stop_source& done) {
  CameraView camera(daemons, flags.json);
  std::atomic<int> exit_code = kSuccess;
  OnEachDaemon(daemons, [&](std::size_t i) {
    daemons[i].connect_timeout = daemons[i].patience;
    const absl::Status status = WatchDaemon(flags, daemons[i], request, keep, done, &camera, i).status();
    if (status.ok()) return;
    exit_code = kFailure;
    camera.OnDown(i, status);
    PrintNote(fmt::format("no longer watching {}: {}", daemons[i].address, MessageOf(status)));
  });
  return exit_code;
}

absl::StatusOr<int> Run(const WatchFlags& flags) {
  if (flags.targets.need_observation() && flags.observation.empty()) {
    return UsageError("name the observation whose target it is");
  }
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<v1::MarkTargetRequest> marks, flags.targets.Requests());
  NIGHTJAR_ASSIGN_OR_RETURN(const client::ProductSink keep, KeepProducts(flags));
  NIGHTJAR_ASSIGN_OR_RETURN(Daemons daemons,
                            flags.server.EachDaemon({ServerFlags::kWork.at_first, INFINITY}, flags.detector));

  v1::SubscribeRequest request;
  if (!flags.observation.empty()) {
    v1::ListObservationsRequest among;
    if (!flags.workspace.empty()) among.set_workspace(flags.workspace);
    NIGHTJAR_ASSIGN_OR_RETURN(const auto observations, ListObservations(daemons, among));
    NIGHTJAR_ASSIGN_OR_RETURN(const auto found, FindObservation(observations, flags.observation));
    daemons = {ServerOf(daemons, found)};
    daemons.front().connect_timeout = daemons.front().patience;  // it has answered
    request.set_observation_id(found.item.id());
    for (v1::MarkTargetRequest& mark : marks) {
      mark.set_observation_id(found.item.id());
      NIGHTJAR_RETURN_IF_ERROR(client::Client(daemons.front()).MarkTarget(mark).status());
    }
  }
  if (!flags.workspace.empty()) request.set_workspace(flags.workspace);
  request.set_detector(flags.detector);
  request.set_stacks(!flags.stack.empty() || flags.ds9.wanted);
  request.set_candidates(true);
  request.set_previews(!flags.preview.empty());
  request.set_reduced_frames(!flags.frame.empty());

  const std::stop_source done;
  const std::stop_callback on_interrupt(Interruption(), [&] { done.request_stop(); });
  absl::StatusOr<int> outcome = daemons.size() > 1
                                    ? WatchCamera(flags, daemons, request, keep, done)
                                    : WatchDaemon(flags, daemons.front(), request, keep, done, nullptr, 0);
  if (flags.has_condition() && Interruption().stop_requested())
    return absl::CancelledError("interrupted while waiting");
  return outcome;
}

}  // namespace

Command WatchCommand() {
  auto flags = std::make_shared<WatchFlags>();
  Command command{
      .name = "watch",
      .summary = "Shows frames and stacks as a daemon makes them.",
      .description =
          "Prints the present state and then each change, until Ctrl-C. It rides out a restart of the "
          "daemon. For each marked target it says how much longer the goal will take. With a template, it "
          "prints each candidate.\n\n"
          "Several daemons are shown as one camera. One that is down is reported and waited for, while the "
          "rest go on. A detector that has open observations on two draws a warning.",
      .options = {{"observation", "OBSERVATION", "An id, name or target. Default: all observations.",
                   &flags->observation},
                  {"--detector", "NAME", "Only this detector. A proxy needs it.", &flags->detector},
                  {"--workspace", "NAME", "Only this workspace.", &flags->workspace},
                  {"--stack", "FILE", "Keeps the newest stack in this FITS file, replacing it.",
                   &flags->stack},
                  {"--preview", "FILE", "Likewise, a PNG of the stack.", &flags->preview},
                  {"--frame", "FILE", "Likewise, the newest reduced frame.", &flags->frame},
                  {"--until-finished", "",
                   "Ends when the observation, or the next of any, is finished; with exit code 1 when it is "
                   "removed or the command is stopped first.",
                   &flags->until_finished}},
      .examples = {{"Everything", "nightjar watch"},
                   {"One target, with its stack kept on disk", "nightjar watch M31 --stack live.fits"},
                   {"The live stack in DS9", "nightjar watch M31 --ds9"},
                   {"Wait until a source is seen at 10 sigma",
                    "nightjar watch M31 --target 00:42:44.3,+41:16:09 --goal 10 --until-goal"},
                   {"The same for a part of a spectrum",
                    "nightjar watch NGC4151 --range 6500,6700 --goal 20 --until-goal"}},
      .run = [flags] { return Run(*flags); }};
  command.Add(flags->recent.Options());
  command.Add(flags->targets.Options());
  command.Add(flags->ds9.Options());
  command.Add(flags->server.OptionsForSeveral());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
