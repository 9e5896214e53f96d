#include "client/cli/output/lines.h"

#include <fmt/core.h>

#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/kinds/kinds.h"

namespace nightjar::cli {
namespace {

std::string Measurements(const v1::FrameResult& frame) {
  std::string text;
  if (frame.has_registration()) {
    text += fmt::format("  shift {:+7.2f} {:+7.2f}", frame.registration().shift_x(),
                        frame.registration().shift_y());
  }
  const v1::Quality& quality = frame.quality();
  if (quality.has_sky_level()) text += fmt::format("  sky {:.5g}", quality.sky_level());
  if (frame.figures().contains("kept") && frame.figures().contains("exposures")) {
    text += fmt::format("  kept {} of {}", frame.figures().at("kept"), frame.figures().at("exposures"));
  } else if (quality.has_sky_level()) {
    text += fmt::format("  stars {}", quality.star_count());
  }
  if (quality.has_fwhm()) text += fmt::format("  FWHM {:.2f}", quality.fwhm());
  return text;
}

void PrintFrameInWords(const v1::FrameResult& frame, const std::string& remark) {
  std::string name = frame.path().empty() ? frame.id() : frame.path();
  if (!frame.detector().empty() && frame.detector() != kDefaultDetector)
    name += " [" + frame.detector() + "]";
  std::string line = name;
  if (frame.status() == v1::FRAME_STATUS_CALIBRATION) {
    line += "  " + ShortName(v1::FrameType_descriptor()->FindValueByNumber(frame.type()));
  } else {
    line += Measurements(frame);
  }
  if (frame.has_timings()) line += fmt::format("  {:.1f} ms", 1e3 * frame.timings().total_seconds());
  if (frame.provisional()) line += "  (provisional)";
  if (!frame.reason().empty()) {
    const bool repeats_name = frame.reason().starts_with(name + ": ");
    line += ": " + frame.reason().substr(repeats_name ? name.size() + 2 : 0);
  }
  PrintRow(NameOf(frame.status()), line + remark);
  for (const std::string& warning : frame.warnings()) PrintWarningOnce(warning, name);
}

std::string EventFrom(const std::string& server, const std::string& event,
                      const google::protobuf::Message& message) {
  return server.empty() ? JsonEvent(event, {&message}) : JsonEvent(event, {&message}, {{"server", server}});
}

}  // namespace

std::string NameOf(v1::ObservationState state) {
  return ShortName(v1::ObservationState_descriptor()->FindValueByNumber(state));
}

std::string NameOf(v1::FrameStatus status) {
  return ShortName(v1::FrameStatus_descriptor()->FindValueByNumber(status));
}

std::string Counted(std::size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void PrintFrame(const v1::FrameResult& frame, bool json, const std::string& server) {
  json ? PrintLine(EventFrom(server, "frame", frame)) : PrintFrameInWords(frame, "");
}

void PrintAnswer(const v1::FrameAnswer& answer, bool json) {
  if (json) return PrintLine(JsonEvent("answer", {&answer}));
  const std::string remark = answer.duplicate() ? "  (the daemon already had it)" : "";
  PrintFrameInWords(answer.result(), remark);
  for (const v1::FrameResult& other : answer.other_detectors()) PrintFrameInWords(other, remark);
}

std::string StackInWords(const v1::StackSummary& stack, std::string_view kind_name) {
  if (stack.frames() == 0) return "no frame stacked";
  std::string text = fmt::format("{}, {:g} s", Counted(stack.frames(), "frame"), stack.exposure());
  if (stack.width() > 0) text += fmt::format(", {} x {} px", stack.width(), stack.height());
  if (stack.has_fwhm()) text += fmt::format(", FWHM {:.2f} px", stack.fwhm());
  if (stack.has_depth_magnitude())
    return text + fmt::format(", 5-sigma depth {:.2f} mag", stack.depth_magnitude());
  if (!stack.has_depth()) return text;
  const Kind* kind = KindNamed(BuiltInKinds(), kind_name);
  return text +
         fmt::format(", 5-sigma depth {:.4g} {}", stack.depth(), kind ? kind->layers[0].unit : "ADU/s");
}

std::string FieldInWords(const v1::SolvedField& field) {
  return fmt::format(
      "RA {:.6f}, Dec {:+.6f}, {:.5g} arcsec/px, y axis {:.2f} deg east of north{}; {} stars, RMS {:.2g} "
      "arcsec",
      field.ra(), field.dec(), field.scale(), field.angle() < 359.995 ? field.angle() : 0,
      field.mirrored() ? ", mirrored" : "", field.stars(), field.residual());
}

std::string MosaicInWords(std::size_t stacks, int resampled, int width, int height, int sources) {
  return fmt::format("{}{}, {} x {} px, {}", Counted(stacks, "stack"),
                     resampled > 0 ? fmt::format(" ({} resampled again)", resampled) : "", width, height,
                     Counted(sources, "source"));
}

std::string VerdictInWords(const v1::StackSummary& stack) {
  if (stack.verdict() == v1::VERDICT_UNSPECIFIED) return "not checked";
  return ShortName(v1::Verdict_descriptor()->FindValueByNumber(stack.verdict()));
}

void PrintObservation(const v1::Observation& observation, bool json, const std::string& server) {
  if (json) return PrintLine(EventFrom(server, "observation", observation));
  PrintRow(NameOf(observation.state()),
           fmt::format("{} ({}){}{}: {}", observation.name(), observation.id(),
                       observation.workspace().empty() ? "" : " in workspace " + observation.workspace(),
                       server.empty() ? "" : " on " + server,
                       StackInWords(observation.stack(), observation.kind())) +
               (observation.rebuilding() ? "; being rebuilt" : "") +
               (observation.stack().verdict() == v1::VERDICT_UNSPECIFIED
                    ? ""
                    : "; checked: " + VerdictInWords(observation.stack())));
  for (const std::string& warning : observation.stack().warnings())
    PrintWarningOnce(warning, observation.name());
}

void PrintProduct(const v1::ProductInfo& product, const std::string& file, bool json) {
  json ? PrintLine(JsonEvent("product", {&product}, {{"file", file}})) : PrintRow("wrote", file);
}

}  // namespace nightjar::cli
