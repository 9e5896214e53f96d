#include <chrono>
#include <deque>
#include <filesystem>
#include <future>
#include <mutex>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/simulate_camera.h"
#include "client/cli/commands/simulate_spectra.h"
#include "client/cli/connect.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/lines.h"
#include "client/cli/output/table.h"
#include "client/cli/output/truth.h"
#include "client/cli/sending/flags.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct SimulateFlags {
  simulator::NightOptions night{.seconds = NAN};
  CameraFlags camera;
  SpectrographFlags spectrograph;
  std::string kind = "nir", size = "1024", object = "Field", start;
  int seed = 1;
  double rate = 0;
  std::string out, truth;
  bool overwrite = false, json = false;
  RecipeFlags recipe;
  DestinationFlags destination;
  ServerFlags server;
};

// The frames of a night of any kind, in order. Each exposure has one for each detector.
struct Playlist {
  std::size_t calibrations = 0, science = 0;          // exposures
  std::size_t pixels = 0;                             // of each frame
  std::vector<std::string> detectors = {""};          // empty for a lone one
  std::function<simulator::Frame(std::size_t)> take;  // on any thread
  std::function<std::string()> truth;
  std::vector<std::pair<std::string, std::string>> files;  // further ones to write: path and bytes

  std::size_t frames() const { return (calibrations + science) * detectors.size(); }
};

absl::StatusOr<simulator::NightOptions> CommonOptions(const SimulateFlags& flags) {
  simulator::NightOptions options = flags.night;
  options.kind =
      flags.kind == "nir" && !flags.camera.colour ? simulator::NightKind::kNir : simulator::NightKind::kCcd;
  const std::vector<std::string> sides = absl::StrSplit(flags.size, absl::MaxSplits('x', 1));
  if (!absl::SimpleAtoi(sides.front(), &options.width) || !absl::SimpleAtoi(sides.back(), &options.height) ||
      std::min(options.width, options.height) < 16 || std::max(options.width, options.height) > 20000) {
    return UsageError("--size takes N or WIDTHxHEIGHT, from 16 to 20000 pixels, and not '{}'", flags.size);
  }
  if (flags.out.empty()) options.start = absl::Now();
  if (!flags.start.empty() && !absl::ParseTime("%Y-%m-%dT%H:%M:%E*S", flags.start, &options.start, nullptr)) {
    return UsageError("--start takes a time such as 2026-01-15T02:00:00, and not '{}'", flags.start);
  }
  if (IsSpectrograph(flags.kind) && sides.size() == 1) options.height = 0;
  if (std::isnan(options.seconds)) options.seconds = IsSpectrograph(flags.kind) ? 300 : 10;
  options.seed = flags.seed;
  return options;
}

Playlist PlaylistOf(simulator::SpectralNight planned, int width) {
  const auto night = std::make_shared<simulator::SpectralNight>(std::move(planned));
  const auto exposures = night->All();
  return {.calibrations = exposures.size() - night->science.size(),
          .science = night->science.size(),
          .pixels = std::size_t{1} * width * night->spectrograph.options().rows,
          .take = [night, exposures](std::size_t k) { return night->Take(exposures[k]); },
          .truth = [night] { return TruthJson(*night); }};
}

Playlist PlaylistOf(CameraPlan plan) {
  const auto nights = std::make_shared<std::vector<simulator::Night>>(std::move(plan.detectors));
  const auto take = [nights](std::size_t k) {
    const simulator::Night& night = (*nights)[k % nights->size()];
    const std::size_t exposure = k / nights->size(), calibrations = night.calibrations.size();
    return night.Take(exposure < calibrations ? night.calibrations[exposure]
                                              : night.science[exposure - calibrations]);
  };
  std::vector<std::string> names;
  for (const simulator::Night& night : *nights) names.push_back(night.camera.options().detector);
  return {.calibrations = nights->front().calibrations.size(),
          .science = nights->front().science.size(),
          .pixels = nights->front().camera.flat().size(),
          .detectors = std::move(names),
          .take = take,
          .truth = [nights] { return TruthJson(*nights); },
          .files = std::move(plan.files)};
}

absl::StatusOr<Playlist> PlanPlaylist(const SimulateFlags& flags) {
  NIGHTJAR_ASSIGN_OR_RETURN(const simulator::NightOptions options, CommonOptions(flags));
  if (IsSpectrograph(flags.kind)) {
    if (flags.camera != CameraFlags{.wcs = flags.camera.wcs}) {
      return UsageError(
          "--colour, --detectors, added sources, weather, the catalogue and the template are for a camera, "
          "and "
          "not for --kind {}",
          flags.kind);
    }
    NIGHTJAR_ASSIGN_OR_RETURN(auto night,
                              flags.spectrograph.Plan(flags.kind, options, ToAscii(flags.object)));
    return PlaylistOf(std::move(night), options.width);
  }
  if (flags.spectrograph != SpectrographFlags())
    return UsageError("--dispersion and --hard-objects are for a spectrograph, and not for --kind {}",
                      flags.kind);
  NIGHTJAR_ASSIGN_OR_RETURN(CameraPlan plan, flags.camera.Plan(options, ToAscii(flags.object)));
  if (plan.detectors.size() > 1 && !flags.destination.detector.empty())
    return UsageError("--detector names a lone detector, and those of --detectors have their own names");
  return PlaylistOf(std::move(plan));
}

// Gives `deliver` each frame in order: calibration frames at once, and science frames at `rate`.
absl::Status Expose(const Playlist& night, double rate,
                    const std::function<absl::Status(simulator::Frame)>& deliver) {
  const std::size_t count = night.frames();
  // Drawing a frame takes longer than reducing it, so several are drawn ahead, within about a gigabyte.
  const std::size_t ahead =
      std::clamp<std::size_t>((1 << 27) / night.pixels, 1, std::max(1u, std::thread::hardware_concurrency()));
  std::deque<std::future<simulator::Frame>> drawing;
  Clock::time_point first_science;
  double late = 0;  // seconds
  for (std::size_t k = 0; k < count; ++k) {
    while (drawing.size() < ahead && k + drawing.size() < count) {
      drawing.push_back(std::async(std::launch::async, std::cref(night.take), k + drawing.size()));
    }
    simulator::Frame frame = drawing.front().get();
    drawing.pop_front();
    const std::size_t exposure = k / night.detectors.size();
    if (exposure <= night.calibrations) {
      first_science = Clock::now();
    } else if (rate > 0) {
      late = std::chrono::duration<double>(Clock::now() - first_science).count() -
             (exposure - night.calibrations) / rate;
    }
    if (!SleepUnlessInterrupted(std::max(0.0, -late))) return absl::CancelledError("interrupted");
    NIGHTJAR_RETURN_IF_ERROR(deliver(std::move(frame)));
  }
  if (late * rate > 1 + 0.1 * night.science) {
    PrintNote(fmt::format("warning: reached {:.3g} frames a second, not {:g}",
                          night.science / (night.science / rate + late), rate));
  }
  return absl::OkStatus();
}

absl::Status Save(const std::string& path, const std::string& contents, bool overwrite) {
  const absl::Status status = WriteFile(path, std::as_bytes(std::span(contents)), {.overwrite = overwrite});
  return absl::IsAlreadyExists(status) ? OverwriteRefused(path) : status;
}

absl::StatusOr<int> WriteNight(const SimulateFlags& flags, const Playlist& night, ProgressBar& bar) {
  NIGHTJAR_RETURN_IF_ERROR(Expose(night, flags.rate, [&](const simulator::Frame& frame) {
    const std::string path = std::filesystem::path(flags.out) / frame.info.name;
    NIGHTJAR_RETURN_IF_ERROR(Save(path, frame.Fits(), flags.overwrite));
    flags.json ? PrintLine(JsonEvent("file", {}, {{"file", path}})) : PrintRow("wrote", path);
    bar.Advance();
    return absl::OkStatus();
  }));
  return kSuccess;
}

absl::StatusOr<int> StreamNight(const SimulateFlags& flags, const Playlist& night, ProgressBar& bar) {
  NIGHTJAR_ASSIGN_OR_RETURN(const SenderOptions sending, LiveSenderOptions(flags.recipe, flags.destination));
  NIGHTJAR_ASSIGN_OR_RETURN(client::ClientOptions server, flags.server.ClientOptions(ServerFlags::kWork));
  int exit_code = kSuccess;
  std::mutex answering;
  const auto on_answer = [&](const v1::FrameAnswer& answer) {
    const std::lock_guard lock(answering);
    PrintAnswer(answer, flags.json);
    bar.Advance();
    if (answer.result().status() == v1::FRAME_STATUS_FAILED) exit_code = kFailure;
  };
  // A proxy routes each connection by its detector.
  std::deque<client::Submitter> submitters;
  for (const std::string& own : night.detectors) {
    server.detector = own.empty() ? flags.destination.detector : own;
    if (server.detector.empty()) server.detector = kDefaultDetector;
    submitters.emplace_back(
        client::Client(server),
        client::SubmitOptions{
            .settings = sending.settings, .on_answer = on_answer, .shared_memory = sending.shared_memory});
  }
  std::size_t sent = 0;
  const std::string run = client::UniqueName("simulated");
  NIGHTJAR_RETURN_IF_ERROR(Expose(night, flags.rate, [&](const simulator::Frame& taken) {
    const Image<std::uint16_t>& pixels = taken.pixels;
    client::Frame frame =
        client::PixelFrame(run + "-" + FitsStem(taken.info.name), v1::PIXEL_TYPE_UINT16, pixels.width,
                           pixels.height, taken.cards, std::as_bytes(pixels.pixels()), pixels.storage);
    frame.header.set_path(taken.info.name);
    frame.header.set_detector(flags.destination.detector);
    return submitters[sent++ % submitters.size()].Submit(std::move(frame));
  }));
  for (client::Submitter& submitter : submitters) NIGHTJAR_RETURN_IF_ERROR(submitter.Flush());
  return exit_code;
}

absl::StatusOr<int> Run(const SimulateFlags& flags) {
  if (!flags.out.empty() && !flags.server.address.empty())
    return UsageError("give --out or --server, not both");
  NIGHTJAR_ASSIGN_OR_RETURN(const Playlist night, PlanPlaylist(flags));
  if (!flags.out.empty()) std::filesystem::create_directories(flags.out);
  const std::string truth =
      flags.truth.empty() && !flags.out.empty() ? flags.out + "/truth.json" : flags.truth;
  if (!truth.empty()) NIGHTJAR_RETURN_IF_ERROR(Save(truth, night.truth() + "\n", flags.overwrite));
  for (const auto& [path, bytes] : night.files) NIGHTJAR_RETURN_IF_ERROR(Save(path, bytes, flags.overwrite));
  if (night.frames() == 0 && !night.files.empty()) return kSuccess;
  ProgressBar bar("simulating", night.frames());
  return flags.out.empty() ? StreamNight(flags, night, bar) : WriteNight(flags, night, bar);
}

}  // namespace

Command SimulateCommand() {
  auto flags = std::make_shared<SimulateFlags>();
  simulator::NightOptions& night = flags->night;
  const auto number = [](const char* name, const char* value, const char* help, auto* target, double low,
                         double high) {
    return Option{.name = name, .value = value, .help = help, .target = target, .range = {{low, high}}};
  };
  Command command{
      .name = "simulate",
      .summary = "Plays a camera or a spectrograph: streams a night to a daemon, or writes it to a folder.",
      .description =
          "Calibration frames come first, and then a field of stars and galaxies, with cosmic rays and hot "
          "and dead pixels. A spectrograph takes its lamps, a standard star, and then galaxies with emission "
          "lines; it has no use for --dither, --stars and --wcs. The same options give the same "
          "pixels.",
      .options =
          {{"--kind",
            "",
            "An infrared array under a bright, fringed sky, or a CCD with overscan; or a spectrograph with a "
            "long slit, an infrared nod or a mask of slitlets.",
            &flags->kind,
            {"nir", "ccd", "longslit", "nod", "mask"}},
           {"--size", "N|WxH", "Pixels. For a spectrograph, along the dispersion and along the slit.",
            &flags->size},
           number("--frames", "N", "Science frames.", &night.frames, 0, 1e6),
           number("--calibrations", "N", "Calibration frames of each of three kinds.",
                  &night.calibration_frames, 0, 1000),
           number("--rate", "HZ", "Science frames a second; 0 for as fast as they are taken.", &flags->rate,
                  0, 1e6),
           number("--dither", "PIXELS", "The step of the 3 x 3 pattern.", &night.dither, 0, 5000),
           number("--exposure", "SECONDS",
                  "Of each science frame, as its header has it. Default: 10, or 300 for a spectrograph.",
                  &night.seconds, 0.001, 1e4),
           number("--fwhm", "PIXELS", "The seeing.", &night.fwhm, 0.5, 50),
           number("--stars", "N", "Stars in a million pixels.", &night.scene.stars_per_megapixel, 0, 1e5),
           {"--steady", "", "Keeps the seeing and the sky the same.", &night.steady},
           number("--seed", "N", "Picks the field, the dithers and the noise.", &flags->seed, 0, 2e9),
           {"--object", "NAME", "The header's OBJECT.", &flags->object},
           {"--start", "TIME",
            "Of the first science frame, in UTC. Default: now, or with --out, 2026-01-15T02:00:00.",
            &flags->start},
           {"--out", "DIR", "Writes FITS files and truth.json here, in place of streaming.", &flags->out},
           {"--truth", "FILE", "Writes the sources and each frame's pointing here, as JSON.", &flags->truth},
           {"--overwrite", "", "Replaces files that are there.", &flags->overwrite}},
      .examples = {{"Twenty frames, two a second", "nightjar simulate --frames 20 --rate 2"},
                   {"A night to try 'nightjar reduce' on",
                    "nightjar simulate --kind ccd --size 2048 --out night"},
                   {"Only the catalogue and the template of that sky",
                    "nightjar simulate --frames 0 --calibrations 0 --catalog-out stars.csv --template-out "
                    "deep.fits"},
                   {"Spectra, one a second", "nightjar simulate --kind longslit --rate 1"}},
      .run = [flags] { return Run(*flags); }};
  command.Add(flags->camera.Options());
  command.Add(flags->spectrograph.Options());
  command.Add(flags->recipe.Options());
  command.Add(flags->destination.Options());
  command.Add(flags->server.Options());
  command.Add({JsonOption(flags->json)});
  return command;
}

}  // namespace nightjar::cli
