#include "client/cli/watching/targets.h"

#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/values/angle.h"

namespace nightjar::cli {
namespace {

// Blanks part the two only where no comma does, since they may also part hours from minutes.
std::vector<std::string_view> Coordinates(const std::string& text) {
  std::vector<std::string_view> fields = nightjar::Split(text, Contains(text, ",") ? "," : " ");
  for (std::string_view& field : fields) field = Trimmed(field);
  return fields;
}

// In degrees. A sexagesimal angle is in `unit`, unless it is marked as degrees.
std::optional<double> ParseAngle(std::string_view text, double unit) {
  const std::optional<double> parts = ParseSexagesimal(text);
  if (!parts) return ParseNumber(text);
  return nightjar::Split(text, "dD*°º").size() > 1 ? *parts : *parts * unit;
}

absl::StatusOr<v1::SpectralRange> ParseRange(const TargetFlags& flags) {
  const std::vector<std::string_view> ends = nightjar::Split(flags.range, ",:- ");
  const auto low = ends.size() == 2 ? ParseNumber(ends[0]) : std::nullopt;
  const auto high = ends.size() == 2 ? ParseNumber(ends[1]) : std::nullopt;
  if (!low || !high || !(*low < *high))
    return UsageError("--range takes two rising wavelengths in Angstroms, such as 6500,6700, and not '{}'",
                      flags.range);
  v1::SpectralRange range;
  range.set_low(*low), range.set_high(*high), range.set_bin(flags.bin);
  if (flags.slit_position.empty()) return range;
  const std::optional<double> position = ParseNumber(Trimmed(flags.slit_position));
  if (!position)
    return UsageError("--slit-position takes a number of pixels, and not '{}'", flags.slit_position);
  range.set_slit_position(*position);
  return range;
}

std::string InWords(const v1::Target& target) {
  return fmt::format("{}: S/N {} of {:g}. {}", target.name(),
                     target.has_snr() ? fmt::format("{:.1f}", target.snr()) : "unknown", target.goal(),
                     target.forecast().message());
}

}  // namespace

std::vector<Option> TargetFlags::Options() {
  return {
      {"--target", "RA,DEC", "Marks a target, in degrees or as 10:00:28,+02:12:21 or 10h00m28s,+02d12m21s.",
       &sky},
      {"--target-pixel", "X,Y", "Marks a target by its zero-based pixel in the first frame.", &pixel},
      {"--range", "LOW,HIGH", "Marks a range of a spectrum, in vacuum Angstroms.", &range},
      {"--slit-position", "PIXEL",
       "The object whose range it is, by its SLITPOS. Default: the likeliest target.", &slit_position},
      {.name = "--bin",
       .value = "ANGSTROMS",
       .help = "The range's signal-to-noise ratio is that of a bin so wide; 0 for one sample.",
       .target = &bin,
       .range = {{0, 1e6}}},
      {.name = "--goal",
       .value = "SNR",
       .help = "The signal-to-noise ratio wanted for it.",
       .target = &goal,
       .range = {{1, 1e6}}},
      {"--until-goal", "",
       "Ends when the observation's targets have reached their goals; with exit code 1 when more frames have "
       "stopped helping, or when it is finished or removed or the command is stopped first.",
       &until_goal}};
}

absl::StatusOr<std::vector<v1::MarkTargetRequest>> TargetFlags::Requests() const {
  std::vector<v1::MarkTargetRequest> requests;
  const auto add = [&](const std::string& name) -> v1::MarkTargetRequest& {
    requests.emplace_back().set_name(ToUtf8(name));
    requests.back().set_goal(goal);
    return requests.back();
  };
  if (!sky.empty()) {
    const std::vector<std::string_view> fields = Coordinates(sky);
    const auto ra = fields.size() == 2 ? ParseAngle(fields[0], 15) : std::nullopt;
    const auto dec = fields.size() == 2 ? ParseAngle(fields[1], 1) : std::nullopt;
    if (!ra || !dec)
      return UsageError("--target takes 150.119,2.206 or 10:00:28.6,+02:12:21, and not '{}'", sky);
    v1::SkyCoordinates& place = *add(sky).mutable_sky();
    place.set_ra(*ra), place.set_dec(*dec);
  }
  if (!pixel.empty()) {
    const std::vector<std::string_view> fields = Coordinates(pixel);
    const auto x = fields.size() == 2 ? ParseNumber(fields[0]) : std::nullopt;
    const auto y = fields.size() == 2 ? ParseNumber(fields[1]) : std::nullopt;
    if (!x || !y) {
      return UsageError("--target-pixel takes two numbers, such as 512.5,300, and not '{}'", pixel);
    }
    v1::StackPosition& place = *add(pixel).mutable_position();
    place.set_x(*x), place.set_y(*y);
  }
  if (!range.empty()) {
    const std::string name = slit_position.empty() ? range : fmt::format("{} at {}", range, slit_position);
    NIGHTJAR_ASSIGN_OR_RETURN(*add(name).mutable_range(), ParseRange(*this));
  } else if (!slit_position.empty() || bin > 0) {
    return UsageError("--slit-position and --bin need --range");
  }
  return requests;
}

absl::StatusOr<std::optional<int>> TargetPrinter::Show(const client::Client& client,
                                                       const v1::Observation& observation) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::vector<v1::Target> targets, client.ListTargets(observation.id()));
  if (awaits_goal_ && targets.empty())
    PrintWarningOnce(
        "no target is marked, so there is no goal yet; mark one with --target or --range, or on the page",
        observation.name());
  std::size_t reached = 0, stalled = 0;
  bool rebuilding = false;
  for (v1::Target& target : targets) {
    reached += target.forecast().outlook() == v1::OUTLOOK_REACHED;
    stalled += target.forecast().outlook() == v1::OUTLOOK_STALLED;
    rebuilding |= target.rebuilding();
    // Each line has the newest point only, or the output would grow with the square of the night.
    if (target.growth_size() > 1) target.mutable_growth()->DeleteSubrange(0, target.growth_size() - 1);
    const std::string line =
        json_ ? JsonEvent("target", {&target}, {{"observation_id", observation.id()}}) : InWords(target);
    if (std::exchange(printed_[{observation.id(), target.name()}], line) == line) continue;
    json_ ? PrintLine(line) : PrintRow("target", line);
  }
  if (!targets.empty() && reached == targets.size()) return kSuccess;
  if (rebuilding) return std::nullopt;
  const bool hopeless = stalled > 0 && reached + stalled == targets.size();
  if (hopeless || observation.state() == v1::OBSERVATION_STATE_FINISHED) return kFailure;
  return std::nullopt;
}

}  // namespace nightjar::cli
