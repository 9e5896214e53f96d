#include "pipeline/combine/combine.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "client/cli/commands/commands.h"
#include "client/cli/files.h"
#include "client/cli/output/console.h"
#include "gpu/devices.h"
#include "pipeline/fits/text.h"
#include "pipeline/instrument/sole_image.h"
#include "pipeline/products/writer.h"

namespace nightjar::cli {
namespace {

struct CombineFlags {
  std::vector<std::string> paths;
  std::string out, method = "median", reject = "mad", scale = "none", zero = "none", weight = "none",
                   device = "cpu";
  std::optional<double> low, high;
  bool overwrite = false;
};

struct Input {
  std::string path;
  SoleImage contents;
};

absl::StatusOr<CombineOptions> OptionsOf(const CombineFlags& flags) {
  const std::map<std::string, CombineMethod> methods = {
      {"median", CombineMethod::kMedian}, {"mean", CombineMethod::kMean}, {"sum", CombineMethod::kSum}};
  const std::map<std::string, Rejection> rejections = {{"none", Rejection::kNone},
                                                       {"minmax", Rejection::kMinMax},
                                                       {"sigclip", Rejection::kSigmaClip},
                                                       {"mad", Rejection::kMad}};
  const bool counts = flags.reject == "minmax";
  const double low = flags.low.value_or(counts ? 1 : 3), high = flags.high.value_or(counts ? 1 : 3);
  if (counts && (low != std::floor(low) || high != std::floor(high))) {
    return UsageError("for minmax, --low and --high count values, and must be whole");
  }
  return CombineOptions{methods.at(flags.method), rejections.at(flags.reject), static_cast<float>(low),
                        static_cast<float>(high)};
}

// In the order given, repeats included, since lists of scales follow it.
absl::StatusOr<std::vector<Input>> ReadInputs(const CombineFlags& flags) {
  std::vector<Input> inputs;
  for (const std::string& given : flags.paths) {
    NIGHTJAR_ASSIGN_OR_RETURN(const FoundFiles found, Usage(FindFiles({given})));
    if (!found.problems.empty()) return absl::PermissionDeniedError(found.problems[0]);
    if (found.files.empty()) return UsageError("no FITS files in {}", given);
    for (const std::string& path : found.files) {
      if (CanonicalPath(path) == CanonicalPath(flags.out)) {
        // A folder that is combined again holds the earlier result. One that is named may be a running sum.
        if (path != given) continue;
        PrintNote("warning: " + path +
                  " is both an input and --out; if a wildcard named it, it counts twice");
      }
      NIGHTJAR_ASSIGN_OR_RETURN(SharedBytes bytes, MapFile(path));
      auto contents = ReadSoleImage(std::move(bytes));
      if (!contents.ok()) return About(path, contents.status());
      inputs.push_back({path, *std::move(contents)});
    }
  }
  if (inputs.empty()) return UsageError("there is nothing to combine");
  return inputs;
}

absl::Status CheckAligned(const Input& first, const Input& input) {
  const RawImage &ours = input.contents.image, &theirs = first.contents.image;
  if (ours.width != theirs.width || ours.height != theirs.height) {
    return BadInput("{} is {} x {}, but {} is {} x {}", input.path, ours.width, ours.height, first.path,
                    theirs.width, theirs.height);
  }
  if (input.contents.top_down != first.contents.top_down)
    return BadInput("{} and {} have opposite ROWORDER", input.path, first.path);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> ReadList(const std::string& path, std::size_t count) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string text, ReadShortText(path, kMostTextFileBytes));
  std::vector<double> values;
  for (const std::string_view whole : Split(text, "\n")) {
    const std::string_view line = Trimmed(whole.substr(0, whole.find('#')));
    if (line.empty()) continue;
    const auto value = ParseNumber(line);
    if (!value) {
      return BadInput("{}, line {}: '{}' is not one number", path,
                      1 + std::count(text.data(), whole.data(), '\n'), ToUtf8(line.substr(0, 40)));
    }
    values.push_back(*value);
  }
  if (values.size() != count) return BadInput("{} has {} numbers, for {} files", path, values.size(), count);
  return values;
}

absl::StatusOr<Adjustment> AdjustmentOf(std::string_view flag, const std::string& source,
                                        const std::vector<Input>& inputs) {
  using Source = Adjustment::Source;
  if (source == "none") return Adjustment();
  if (source == "mean" || source == "median")
    return Adjustment{source == "mean" ? Source::kMean : Source::kMedian};
  if (source.starts_with('@')) {
    NIGHTJAR_ASSIGN_OR_RETURN(auto values, Usage(ReadList(source.substr(1), inputs.size())));
    return Adjustment{Source::kList, std::move(values)};
  }
  if (source != "exposure")
    return UsageError("{} must be none, mean, median, exposure or @FILE, not '{}'", flag, source);
  Adjustment adjustment{Source::kExposure};
  for (const Input& input : inputs) {
    if (!(input.contents.exposure > 0))
      return BadInput("{}: {} exposure needs an EXPTIME above 0", input.path, flag);
    adjustment.values.push_back(*input.contents.exposure);
  }
  return adjustment;
}

ImageHeader HeaderOf(const CombineFlags& flags, const CombineOptions& options,
                     const std::vector<Input>& inputs) {
  const SoleImage& first = inputs[0].contents;
  ImageHeader header{.keywords = {{"NCOMBINE", std::int64_t{std::ssize(inputs)}, "images combined"}},
                     .inherited_cards = first.header.Cards(),
                     .is_product = true};
  header.history.push_back(fmt::format(
      "nightjar combine --method {} --reject {} --low {} --high {} --scale {} --zero {} --weight {}",
      flags.method, flags.reject, options.low, options.high, flags.scale, flags.zero, flags.weight));
  double total = 0;
  for (const Input& input : inputs) {
    header.history.push_back("image " + input.path);
    // Scaling brings each image to the first one's exposure.
    total += (flags.scale == "none" ? input.contents : first).exposure.value_or(NAN);
  }
  const double exposure = flags.method == "sum" ? total : total / static_cast<double>(inputs.size());
  if (std::abs(exposure - first.exposure.value_or(NAN)) > 1e-9 * exposure) {
    header.keywords.push_back(
        {"EXPTIME", exposure,
         flags.method == "sum" ? "[s] total of the images combined" : "[s] mean of the images combined"});
  }
  return header;
}

absl::StatusOr<int> RunCombine(const CombineFlags& flags) {
  if (std::error_code ignored; !flags.overwrite && std::filesystem::exists(flags.out, ignored)) {
    return OverwriteRefused(flags.out);
  }
  CombineRequest request;
  NIGHTJAR_ASSIGN_OR_RETURN(request.options, OptionsOf(flags));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<Input> inputs, ReadInputs(flags));
  for (const Input& input : inputs) {
    NIGHTJAR_RETURN_IF_ERROR(CheckAligned(inputs[0], input));
    request.images.push_back(input.contents.image);
    request.frames_within.push_back(std::max(input.contents.header.Number("NCOMBINE").value_or(1), 1.0));
  }
  NIGHTJAR_ASSIGN_OR_RETURN(request.scale, AdjustmentOf("--scale", flags.scale, inputs));
  NIGHTJAR_ASSIGN_OR_RETURN(request.zero, AdjustmentOf("--zero", flags.zero, inputs));
  NIGHTJAR_ASSIGN_OR_RETURN(request.weight, AdjustmentOf("--weight", flags.weight, inputs));
  if (flags.weight != "none" && flags.method != "mean") PrintNote("--weight applies only to --method mean");

  std::vector<std::unique_ptr<Device>> opened;
  std::vector<Device*> devices;
  for (const std::string_view name : Split(flags.device, ",")) {
    NIGHTJAR_ASSIGN_OR_RETURN(OpenedDevice one, Usage(OpenDevice(name)));
    if (!one.why_cpu.empty() && opened.empty()) PrintNote(one.why_cpu);
    devices.push_back(opened.emplace_back(std::move(one.device)).get());
  }
  if (devices.empty()) return UsageError("--device names no device");
  NIGHTJAR_ASSIGN_OR_RETURN(const Image<float> combined, Combine(devices, request));
  NIGHTJAR_RETURN_IF_ERROR(WriteImage(flags.out, AsRawImage(combined),
                                      HeaderOf(flags, request.options, inputs),
                                      {.overwrite = flags.overwrite}));
  PrintLine(fmt::format("{}: {} of {} images, {} x {} px", flags.out, flags.method, inputs.size(),
                        combined.width, combined.height));
  return kSuccess;
}

}  // namespace

Command CombineCommand() {
  const auto flags = std::make_shared<CombineFlags>();
  const std::pair<double, double> thresholds = {0, 1e9};
  return {.name = "combine",
          .summary = "Combines aligned images pixel by pixel, as IRAF's imcombine does.",
          .description =
              "The result is one float image in the primary HDU, in the units of the input, with the first "
              "file's header. Undefined pixels are ignored. No daemon is involved.\n\n"
              "S is none, mean, median, exposure, or @FILE with one number a line in the order of the files. "
              "A statistic or an exposure is cancelled, bringing each image to the first. A list holds the "
              "factors, terms or weights themselves.",
          .options = {{"files", "FILE", "Images of one size, or folders of them.", &flags->paths, {}, true},
                      {"--out", "FILE", "Where the result goes.", &flags->out, {}, true},
                      {"--method",
                       "median|mean|sum",
                       "How the remaining values are combined.",
                       &flags->method,
                       {"median", "mean", "sum"}},
                      {"--reject",
                       "none|minmax|sigclip|mad",
                       "mad clips about the median by its absolute deviation. sigclip is IRAF's, which with "
                       "ten frames or fewer hardly rejects at 3 sigma.",
                       &flags->reject,
                       {"none", "minmax", "sigclip", "mad"}},
                      {"--low",
                       "N",
                       "Sigmas below, by default 3; for minmax, the lowest values dropped, by default 1.",
                       &flags->low,
                       {},
                       false,
                       thresholds},
                      {"--high", "N", "The same above.", &flags->high, {}, false, thresholds},
                      {"--scale", "S", "Multiplies each image.", &flags->scale},
                      {"--zero", "S", "Adds to each image, before it is scaled.", &flags->zero},
                      {"--weight", "S", "Weights each image in a mean.", &flags->weight},
                      {"--device", "auto|cpu|cuda:N[,...]",
                       "What to compute on; a list shares the rows out. Starting a GPU takes longer than "
                       "most combinations.",
                       &flags->device},
                      {"--overwrite", "", "Replaces an existing result.", &flags->overwrite}},
          .examples = {{"A master bias", "nightjar combine bias/*.fits --out master-bias.fits"},
                       {"Twilight flats, brought to one level",
                        "nightjar combine flats --out flat.fits --scale median"}},
          .run = [flags] { return RunCombine(*flags); }};
}

}  // namespace nightjar::cli
