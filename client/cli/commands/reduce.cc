#include <algorithm>
#include <chrono>
#include <set>

#include "client/cli/batch/batch.h"
#include "client/cli/batch/compressing.h"
#include "client/cli/batch/gathering.h"
#include "client/cli/batch/private_daemon.h"
#include "client/cli/commands/commands.h"
#include "client/cli/connect.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"
#include "client/cli/sending/flags.h"
#include "pipeline/catalog/choice.h"
#include "pipeline/imaging/light_curves.h"

namespace nightjar::cli {
namespace {

struct ReduceFlags {
  InputFlags input;
  RecipeFlags recipe;
  ServerFlags server;
  std::string out, device, catalog, products = "all", mosaics = "auto";
  std::optional<int> threads;
  bool compress = false, overwrite = false, json = false;
};

// Also after Ctrl-C, so that a shared daemon is not left holding a night of frames.
void DeleteWorkspace(client::ClientOptions server, const std::string& workspace,
                     const std::vector<InputFile>& files, const absl::Status& outcome) {
  std::set<std::string> detectors;  // each may have a daemon of its own behind a proxy
  for (const InputFile& file : files) {
    if (file.frames.empty()) detectors.emplace(kDefaultDetector);
    for (const FrameInfo& frame : file.frames) detectors.insert(frame.detector);
  }
  if (absl::IsUnavailable(outcome)) {
    if (detectors.size() == 1) return;
    server.connect_timeout = absl::ZeroDuration();  // only the other daemons will answer
  }
  server.stop = {};
  server.on_outage = nullptr;
  server.connect_timeout = std::min(server.connect_timeout, absl::Seconds(3));
  absl::Status failure;
  for (const std::string& detector : detectors) {
    server.detector = detector;
    const auto began = std::chrono::steady_clock::now();
    const absl::Status status = client::Client(server).DeleteWorkspace(workspace);
    if (!IsUnrouted(status)) failure.Update(status);
    // A proxy refuses at once. A host that has vanished would take this long for every detector.
    if (!status.ok() && std::chrono::steady_clock::now() - began > std::chrono::seconds(4)) break;
    if (!failure.ok()) server.connect_timeout = absl::ZeroDuration();
  }
  if (!failure.ok()) {
    PrintNote(fmt::format("warning: the daemon may still hold the workspace {}: {}", workspace,
                          MessageOf(failure)));
  }
}

std::size_t Count(const Report& report, v1::FrameStatus status) {
  return std::count_if(report.frames.begin(), report.frames.end(),
                       [&](const Report::Frame& frame) { return frame.result.status() == status; });
}

// The daemon says nothing of a template of another field, since it may hold those of many.
void PrintComparison(const Report& report, const v1::Observation& observation) {
  const auto is_template = [](const Report::Frame& frame) {
    return frame.result.type() == v1::FRAME_TYPE_TEMPLATE &&
           frame.result.status() == v1::FRAME_STATUS_CALIBRATION;
  };
  if (!observation.template_name().empty()) {
    PrintRow("compared", fmt::format("{} with {}: {}", observation.name(), observation.template_name(),
                                     Counted(observation.candidates(), "candidate")));
  } else if (observation.stack().frames() > 0 && std::ranges::any_of(report.frames, is_template)) {
    PrintNote(fmt::format("warning: no template was subtracted from {}", observation.name()));
  }
}

void NoteMissingCurves(const Report& report) {
  for (const auto& [observation, products] : report.observations) {
    if (products.empty() || std::ranges::count(products, LightCurveType().name, &Report::Product::name) > 0)
      continue;
    PrintNote(fmt::format("warning: {} has no light curves{}", observation.name(),
                          observation.kind() == "series"
                              ? ": it is a fast series, whose table EXPOSURES has the target's flux"
                              : ""));
  }
}

void PrintGathered(const Report& report) {
  for (const Report::Gathered& mosaic : report.mosaics) {
    for (const std::string& warning : mosaic.warnings)
      PrintWarningOnce(warning, std::filesystem::path(mosaic.file).filename());
    PrintRow("wrote", mosaic.file + ": " +
                          MosaicInWords(mosaic.inputs.size(), mosaic.resampled, mosaic.width, mosaic.height,
                                        mosaic.sources));
  }
  for (const Report::Gathered& table : report.filter_tables) {
    PrintRow("wrote", fmt::format("{}: {} in {}", table.file, Counted(table.sources, "source"),
                                  Counted(table.filters.size(), "filter")));
  }
  for (const std::string& reason : report.not_gathered) PrintRow("note", reason);
}

void PrintInWords(const Report& report, bool lacks_catalog, double seconds) {
  for (const Report::Frame& frame : report.frames) {
    v1::FrameResult result = frame.result;
    result.clear_timings();  // of its arrival only: the work came later
    PrintFrame(result, false);
  }
  for (const auto& [observation, products] : report.observations) {
    const auto warn = [&name = observation.name()](const v1::StackSummary& stack) {
      for (const std::string& warning : stack.warnings()) {
        if (std::find(stack.doubts().begin(), stack.doubts().end(), warning) == stack.doubts().end())
          PrintWarningOnce(warning, name);
      }
    };
    warn(observation.stack());
    for (const Report::Product& product : products) {
      if (!product.csv.empty()) {
        PrintRow("wrote", product.file + ": light curves, also as .csv");
        continue;
      }
      const v1::StackSummary& stack = SummaryOf(observation, product.name);
      if (&stack != &observation.stack()) warn(stack);
      PrintRow("wrote", product.file + ": " + StackInWords(stack, observation.kind()));
      if (stack.has_solved()) PrintRow("solved", FieldInWords(stack.solved()));
    }
    PrintComparison(report, observation);
  }
  PrintGathered(report);
  if (lacks_catalog && std::ranges::any_of(report.observations, [](const auto& one) {
        return one.observation.kind() == "imaging";
      }))
    PrintRow("note", kNoCatalogNote);
  // Beside the totals, where they are seen.
  for (const auto& [observation, products] : report.observations) {
    for (const Report::Product& product : products) {
      if (&product != &products.front() && !observation.further_stacks().contains(product.name)) continue;
      const v1::StackSummary& stack = SummaryOf(observation, product.name);
      if (stack.verdict() == v1::VERDICT_UNSPECIFIED) continue;
      const std::string name = std::filesystem::path(product.file).filename();
      if (stack.doubts().empty()) PrintRow(VerdictInWords(stack), name + ": it agrees with its frames");
      for (const std::string& doubt : stack.doubts())
        PrintRow(VerdictInWords(stack), fmt::format("{}: {}", name, doubt));
    }
  }
  PrintLine(fmt::format("{} stacked, {} calibration, {} rejected, {} failed, in {:.2f} s",
                        Count(report, v1::FRAME_STATUS_STACKED), Count(report, v1::FRAME_STATUS_CALIBRATION),
                        Count(report, v1::FRAME_STATUS_REJECTED), Count(report, v1::FRAME_STATUS_FAILED),
                        seconds));
}

// Says on stderr what went wrong, for those who do not read stdout.
int Verdict(const Report& report) {
  int exit_code = kSuccess;
  const auto fail = [&](const std::string& why) {
    PrintNote(why);
    exit_code = kFailure;
  };
  bool has_science = false;
  for (const Report::Frame& frame : report.frames) {
    const v1::FrameResult& result = frame.result;
    has_science |= result.type() == v1::FRAME_TYPE_SCIENCE || result.type() == v1::FRAME_TYPE_UNSPECIFIED;
    if (result.status() != v1::FRAME_STATUS_FAILED) continue;
    fail(result.reason().starts_with(result.path()) ? result.reason()
                                                    : result.path() + ": " + result.reason());
  }
  for (const auto& [observation, products] : report.observations) {
    if (products.empty())
      fail(fmt::format("no frame of {} could be stacked; report.json has the reasons", observation.name()));
  }
  for (const std::string& failure : report.failures) fail(failure);
  if (report.observations.empty())
    has_science ? fail("no stack was made") : PrintNote("there were no science frames, so there is no stack");
  if (!report.unread.empty()) PrintNote(UnreadInWords(report.unread));
  if (!report.kept.empty()) {
    PrintNote(
        fmt::format("kept {} of an earlier run, which report.json lists: only a run that makes a stack, and "
                    "in which nothing fails, removes them",
                    Counted(report.kept.size(), "product")));
  }
  return exit_code;
}

absl::StatusOr<int> Run(const ReduceFlags& flags) {
  const auto began = std::chrono::steady_clock::now();
  const bool is_private = flags.server.address.empty();
  if (!is_private && (!flags.device.empty() || flags.threads)) {
    return UsageError("--device and --threads are for a private daemon, and cannot go with --server");
  }
  if (!is_private && !flags.catalog.empty())
    return UsageError("with --server, the star catalogue is the daemon's: give --catalog to nightjard");
  if (flags.out.empty()) return UsageError("--out needs a folder");
  ProductFolder folder(flags.out, flags.overwrite);
  NIGHTJAR_RETURN_IF_ERROR(folder.Check());
  BatchOptions batch{.reduced_frames = flags.products == "all",
                     .daemon_may_restart = !is_private,
                     .mosaics = flags.mosaics == "auto",
                     .compress = flags.compress};
  if (is_private) {
    batch.server = {.connect_timeout = absl::Seconds(flags.server.wait.value_or(1)),
                    .patience = absl::Seconds(flags.server.wait.value_or(1)),
                    .stop = Interruption(),
                    .least_to_answer = absl::InfiniteDuration()};  // Ctrl-Z stops it too
  } else {
    NIGHTJAR_ASSIGN_OR_RETURN(batch.server, flags.server.ClientOptions(ServerFlags::kWork));
  }

  // The daemon starts while the headers are read.
  std::unique_ptr<PrivateDaemon> daemon;
  if (is_private) {
    NIGHTJAR_ASSIGN_OR_RETURN(daemon, PrivateDaemon::Start(flags.device, flags.threads, flags.catalog));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(batch.settings, flags.recipe.Settings());
  batch.settings.set_workspace(client::UniqueName("reduce"));
  UnreadImages unread;
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<InputFile> files, flags.input.Find(batch.settings, unread));
  if (daemon) {
    NIGHTJAR_ASSIGN_OR_RETURN(batch.server.address, daemon->AwaitAddress());
  }

  absl::StatusOr<Report> report = RunBatch(files, folder, batch);
  if (!daemon) DeleteWorkspace(batch.server, batch.settings.workspace(), files, report.status());
  if (daemon && absl::IsUnavailable(report.status())) NIGHTJAR_RETURN_IF_ERROR(daemon->CheckRunning());
  if (daemon) daemon->Kill();
  NIGHTJAR_RETURN_IF_ERROR(report.status());

  NIGHTJAR_RETURN_IF_ERROR(GatherProducts(folder, batch.mosaics, *report));
  if (flags.compress) CompressStaged(*report);
  report->unread = std::move(unread);
  const absl::Status written = folder.Publish(*report);
  if (flags.recipe.light_curves) NoteMissingCurves(*report);
  if (flags.json) {
    PrintLine(ReportJson(*report));
  } else {
    PrintInWords(*report, is_private && flags.catalog.empty() && !HasUsualCatalog(),
                 std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
  }
  NIGHTJAR_RETURN_IF_ERROR(written);
  return Verdict(*report);
}

}  // namespace

Command ReduceCommand() {
  auto flags = std::make_shared<ReduceFlags>();
  Command command{
      .name = "reduce",
      .summary = "Reduces a night of files to finished stacks.",
      .description =
          "Sorts the files by their headers into calibration frames and observations, and writes DIR/stacks "
          "with one stack for each observation, DIR/reduced with each science frame, DIR/report.json, and "
          "DIR/report.html to look at.\n\n"
          "Detectors and pointings that adjoin are joined in DIR/mosaics. A field in several filters gets "
          "one table in DIR/sources.\n\n"
          "A file that cannot be read fails alone, and the rest are reduced. The exit code is then 1, as it "
          "is when science frames give no stack.",
      .options = {{"--out", "DIR", "Where the products go.", &flags->out, {}, true}},
      .examples = {{"A night with its calibration frames", "nightjar reduce night/ --out result"},
                   {"With masters",
                    "nightjar reduce science/ --dark dark.fits --flat flat.fits --out result"},
                   {"On a running daemon, with a change to the recipe",
                    "nightjar reduce night/ --out result --server 127.0.0.1:7470 --set sky.passes=1"}},
      .run = [flags] { return Run(*flags); }};
  const std::vector<Option> input = flags->input.Options(true);
  command.options.insert(command.options.begin(), input.front());
  command.Add({input.begin() + 1, input.end()});
  command.Add(flags->recipe.Options());
  std::vector<Option> server = flags->server.Options();
  server.front().help = "A running daemon. Without it, a private one is started and stopped.";
  command.Add(server);
  command.Add(
      {{"--device", "auto|cpu|cuda:N", "What the private daemon computes on. Default: auto.", &flags->device},
       {.name = "--threads",
        .value = "N",
        .help = "Its CPU threads. Default: one for each core.",
        .target = &flags->threads,
        .range = {{1, 4096}}},
       {"--catalog", "PATH",
        "Stars for plate solving: a table, a folder from `nightjar catalog`, or none. Default: the usual "
        "one.",
        &flags->catalog},
       {"--products", "", "With stacks, no reduced frames are written.", &flags->products, {"all", "stacks"}},
       {"--mosaics", "", "With off, stacks that adjoin are not joined.", &flags->mosaics, {"auto", "off"}},
       {"--compress", "", "Writes the products tile-compressed, as .fits.fz.", &flags->compress},
       {"--overwrite", "", "Replaces the products of an earlier run in DIR.", &flags->overwrite},
       {"--json", "", "Prints the report, on one line.", &flags->json}});
  return command;
}

}  // namespace nightjar::cli
