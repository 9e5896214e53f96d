#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/daemons/detector_table.h"
#include "client/cli/daemons/recent.h"
#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"

namespace nightjar::cli {
namespace {

struct StatusFlags {
  std::string observation, detector;
  bool json = false;
  RecentFlags recent;
  ServerFlags server;
};

std::string Size(std::uint64_t bytes) {
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::string Headline(const std::string& address, const v1::GetStatusResponse& status) {
  return fmt::format("nightjard {} at {}, {}, up for {}", status.version(), address,
                     status.healthy() ? "healthy" : "UNHEALTHY",
                     absl::FormatDuration(absl::Seconds(std::round(status.uptime_seconds()))));
}

// TLS covers both of a daemon's ports. One that listens on every address is reached by the name that we used.
std::string PageAddress(const client::ClientOptions& server, std::string http) {
  const bool everywhere = http.starts_with("0.0.0.0:") || http.starts_with("[::]:");
  if (everywhere && !server.address.starts_with("unix:"))
    http.replace(0, http.rfind(':'), server.address.substr(0, server.address.rfind(':')));
  const client::Credentials& given = server.credentials;
  const bool tls = given.tls || !(given.authority + given.certificate + given.key).empty();
  return fmt::format("{}://{}/", tls ? "https" : "http", http);
}

void PrintDaemon(const client::ClientOptions& server, const v1::GetStatusResponse& status) {
  PrintRow("daemon", Headline(server.address, status) + ", " + Counted(status.watchers(), "watcher"));
  for (const std::string& problem : status.problems()) PrintRow("problem", problem);
  if (!status.http_address().empty()) PrintRow("page", PageAddress(server, status.http_address()));
  for (const v1::DeviceStatus& device : status.devices()) {
    PrintRow("device", fmt::format("{} ({}), {} of {} in use, {} queued", device.name(), device.description(),
                                   Size(device.memory_in_use()), Size(device.memory_total()),
                                   Counted(device.queued_frames(), "frame")));
  }
  PrintRow("spool", status.durable() ? fmt::format("{}, with {} free", Size(status.spool_bytes()),
                                                   Size(status.disk_free_bytes()))
                                     : "none: frames do not outlast the daemon");
  const std::map<std::string, std::uint64_t> outcomes(status.frames().begin(), status.frames().end());
  std::vector<std::string> counts;
  for (const auto& [outcome, count] : outcomes) counts.push_back(fmt::format("{} {}", count, outcome));
  PrintRow("frames", absl::StrJoin(counts, ", "));
}

struct Answers {
  v1::GetStatusResponse status;
  RecentObservations observations;
  std::vector<v1::Master> masters;
  std::size_t earlier_masters = 0;
};

// Keeps those of the latest nights whole, until there are enough, and those of no night.
void LeaveOutEarlierMasters(Answers& answers) {
  std::vector<std::string> nights;
  for (const v1::Master& master : answers.masters) nights.push_back(master.night());
  if (nights.size() <= RecentFlags::kNewest) return;
  std::ranges::sort(nights, std::greater());
  answers.earlier_masters = std::erase_if(answers.masters, [&](const v1::Master& master) {
    return !master.night().empty() && master.night() < nights[RecentFlags::kNewest - 1];
  });
}

absl::StatusOr<Answers> Ask(const client::ClientOptions& server, const StatusFlags& flags) {
  const bool recent = flags.recent.LeavesOutEarlier(flags.json);
  const client::Client client(server);
  Answers answers;
  NIGHTJAR_ASSIGN_OR_RETURN(answers.status, client.GetStatus());
  v1::ListObservationsRequest observations;
  observations.set_detector(server.detector);
  if (recent) {
    NIGHTJAR_ASSIGN_OR_RETURN(answers.observations, ListRecent(client, observations));
  } else {
    NIGHTJAR_ASSIGN_OR_RETURN(answers.observations.shown, client.ListObservations(observations));
  }
  // Masters are a worker's to list, which a failed device cannot do.
  if (answers.status.healthy()) {
    v1::ListMastersRequest masters;
    masters.set_detector(server.detector);
    NIGHTJAR_ASSIGN_OR_RETURN(answers.masters, client.ListMasters(masters));
    if (recent) LeaveOutEarlierMasters(answers);
  }
  return answers;
}

Json JsonOf(const Answers& answers) {
  Json object = ToJson(answers.status);
  object["masters"] = object["observations"] = Json::array();
  for (const v1::Master& master : answers.masters) object["masters"].push_back(ToJson(master));
  for (const v1::Observation& observation : answers.observations.shown)
    object["observations"].push_back(ToJson(observation));
  return object;
}

absl::StatusOr<int> ShowDaemon(const client::ClientOptions& server, const StatusFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Answers answers, Ask(server, flags));
  if (flags.json) {
    PrintLine(JsonText(JsonOf(answers)));
  } else {
    PrintDaemon(server, answers.status);
    PrintEarlier(answers.earlier_masters, "master");
    for (const v1::Master& master : answers.masters) {
      const bool has_id = master.name().ends_with(master.id());
      PrintRow("master",
               fmt::format("{} [{}]{}", master.name(), master.detector(), has_id ? "" : " " + master.id()));
    }
    PrintEarlier(answers.observations.earlier.size(), "observation");
    for (const v1::Observation& observation : answers.observations.shown)
      PrintObservation(observation, false);
  }
  return answers.status.healthy() ? kSuccess : kFailure;
}

void PrintBriefly(const std::string& address, const absl::StatusOr<Answers>& answers, std::size_t detectors) {
  if (!answers.ok()) return PrintRow("DOWN", address + ": " + MessageOf(answers.status()));
  const v1::GetStatusResponse& status = answers->status;
  std::size_t queued = 0;
  for (const v1::DeviceStatus& device : status.devices()) queued += device.queued_frames();
  PrintRow("daemon", fmt::format("{}, {}, {} queued, {} free", Headline(address, status),
                                 Counted(detectors, "detector"), Counted(queued, "frame"),
                                 Size(status.disk_free_bytes())));
  for (const std::string& problem : status.problems()) PrintRow("problem", problem);
}

void NoteDetectors(const client::ClientOptions& server, const Answers& answers, DetectorTable& table) {
  for (const v1::Observation& observation : answers.observations.shown)
    table.Note(server.address, observation);
  for (const v1::DeviceStatus& device : answers.status.devices()) {
    for (const std::string& detector : device.detectors()) {
      if (server.detector.empty() || server.detector == detector)
        table.NoteDetector(server.address, detector);
    }
  }
}

int ShowCamera(Daemons daemons, const StatusFlags& flags) {
  const bool json = flags.json;
  std::vector<absl::StatusOr<Answers>> answers(daemons.size());
  OnEachDaemon(daemons, [&](std::size_t i) {
    daemons[i].on_outage = nullptr;
    daemons[i].patience = daemons[i].connect_timeout;
    answers[i] = Ask(daemons[i], flags);
  });

  DetectorTable table;
  bool healthy = true;
  Json each = Json::array(), splits = Json::array();
  for (std::size_t i = 0; i < daemons.size(); ++i) {
    const std::string& address = daemons[i].address;
    healthy &= answers[i].ok() && answers[i]->status.healthy();
    Json daemon = {{"server", address}, {"error", nullptr}, {"healthy", false}};
    if (answers[i].ok()) {
      NoteDetectors(daemons[i], *answers[i], table);
      daemon.update(JsonOf(*answers[i]));
    } else {
      daemon["error"] = MessageOf(answers[i].status());
    }
    each.push_back(std::move(daemon));
    if (!json) PrintBriefly(address, answers[i], table.DetectorsOn(address).size());
  }
  if (!json) table.Print();
  for (const Split& split : table.Splits()) {
    healthy = false;
    splits.push_back(split.ToJson());
    PrintNote(split.InWords());
  }
  if (json) {
    PrintLine(JsonText(
        {{"healthy", healthy}, {"daemons", each}, {"detectors", table.ToJson()}, {"splits", splits}}));
  }
  return healthy ? kSuccess : kFailure;
}

absl::StatusOr<int> Run(const StatusFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Daemons daemons,
                            flags.server.EachDaemon(ServerFlags::kQuery, flags.detector));
  if (flags.observation.empty())
    return daemons.size() == 1 ? ShowDaemon(daemons.front(), flags) : ShowCamera(daemons, flags);
  NIGHTJAR_ASSIGN_OR_RETURN(const auto found, FindObservation(daemons, flags.observation));
  NIGHTJAR_ASSIGN_OR_RETURN(const v1::DescribeObservationResponse description,
                            client::Client(ServerOf(daemons, found)).DescribeObservation(found.item.id()));
  if (flags.json) {
    PrintLine(JsonText(ToJson(description)));
  } else {
    for (const v1::FrameResult& frame : description.frames()) PrintFrame(frame, false);
    PrintObservation(description.observation(), false);
  }
  return kSuccess;
}

}  // namespace

Command StatusCommand() {
  auto flags = std::make_shared<StatusFlags>();
  Command command{
      .name = "status",
      .summary = "Shows a daemon's health, masters and observations, or one observation's frames.",
      .description =
          "Several daemons are shown as one camera, with a row for each detector.\n\n"
          "Without OBSERVATION, the exit code is 1 when a daemon is unhealthy or cannot be reached, or when "
          "a detector has open observations on two.",
      .options = {{"observation", "OBSERVATION", "An id, name or target.", &flags->observation},
                  {"--detector", "NAME", "Only this detector. A proxy needs it.", &flags->detector}},
      .examples = {{"The daemon", "nightjar status"},
                   {"A camera on three hosts", "nightjar status --server gpu0:7470,gpu1:7470,gpu2:7470"},
                   {"The frames of a target's newest observation", "nightjar status M31"}},
      .run = [flags] { return Run(*flags); }};
  command.Add(flags->recent.Options());
  command.Add(flags->server.OptionsForSeveral());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
