#include "pipeline/instrument/float_masters.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/fits/text.h"
#include "pipeline/frame/stored_type.h"
#include "pipeline/instrument/pixel_sample.h"
#include "pipeline/instrument/processing.h"
#include "pipeline/instrument/values.h"

namespace nightjar {
namespace {

constexpr double kUsualFullScale = 65535;

// Empty unless the file names a program that scales floats from 0 to 1.
std::string NormalisingProgram(const Header& header) {
  for (const char* keyword : {"PROGRAM", "SWMODIFY", "SWCREATE", "CREATOR"}) {
    std::string name = header.Text(keyword).value_or("");
    if (MatchesPattern(name, "Siril*") || MatchesPattern(name, "PixInsight*")) return name;
  }
  return {};
}

// What a camera's whole numbers were divided by, if that is all that was done to them.
std::optional<double> DivisorOf(const PixelSample& sample) {
  if (!sample.noisy() || !sample.AreWithin(0, 1) || sample.AreWhole(16)) return std::nullopt;
  for (const double divisor : {kUsualFullScale, 65536.0, 16383.0, 4095.0}) {
    if (sample.AreWhole(divisor)) return divisor;
  }
  return std::nullopt;
}

// No detector has so little noise in ADU. Counts per second may, but then stars or hot pixels stand far above
// 1, while a flat field lifts a full pixel only a little.
bool LooksNormalised(const PixelSample& sample, const RawImage& image) {
  if (!sample.noisy() || !(sample.noise() < 0.02) || !(image.bscale > 0)) return false;
  for (int y = 0; y < image.height; ++y) {
    if (HighestInRun(image, 0, y, image.width) > 2) return false;
  }
  return true;
}

PixelSample SampleOfFirst(const RawFrame& frame) {
  return {frame.images[0], frame.amplifiers[0].data};
}

void ScaleToFull(double full_scale, RawFrame& frame) {
  Rescale(full_scale, 0, frame);
  for (Amplifier& amplifier : frame.amplifiers) {
    amplifier.ceiling = full_scale == 65536 ? kUsualFullScale : full_scale;
    // A stated level is on either scale.
    const double stated = amplifier.saturation.value_or(1);
    amplifier.saturation = std::min(stated > 1 ? stated : stated * full_scale, *amplifier.ceiling);
  }
}

}  // namespace

bool HoldsFloatCalibration(const RawFrame& frame) {
  const FrameType type = frame.info.type;
  return (type == FrameType::kBias || type == FrameType::kDark || type == FrameType::kFlat) &&
         IsFloat(frame.images[0].type) && frame.images[0].planes == 1;
}

void JudgeFloatCalibration(const Fields& fields, RawFrame& frame) {
  if (fields.header().Has(kCeilingKeyword)) return;
  FrameInfo& info = frame.info;
  if (info.type == FrameType::kFlat && info.flat_kind != FlatKind::kLampOff) {
    const PixelSample sample = SampleOfFirst(frame);
    if (sample.level() > 0.5 && sample.level() < 1.5 && !DivisorOf(sample) &&
        !fields.Chooses(HeaderField::kCombined))
      info.is_master = true;
    if (info.is_master) return;  // its scale does not matter
  }
  UndoNormalising(fields, frame);
}

void UndoNormalising(const Fields& fields, RawFrame& frame) {
  FrameInfo& info = frame.info;
  if (!IsFloat(frame.images[0].type) || fields.header().Has(kCeilingKeyword) || !info.unit.empty()) return;
  if (const auto stated = fields.Positive(HeaderField::kFullScale)) {
    if (*stated > 1 && *stated < 1e12) ScaleToFull(*stated, frame);
    return;
  }
  const PixelSample sample = SampleOfFirst(frame);
  if (!(std::abs(sample.level()) <= 1) || sample.noise() > 0.2) return;
  const std::string program = NormalisingProgram(fields.header());
  const std::optional<double> divisor = DivisorOf(sample);
  if (!divisor && program.empty() && !LooksNormalised(sample, frame.images[0])) return;
  const double full_scale = divisor.value_or(kUsualFullScale);
  ScaleToFull(full_scale, frame);
  if (divisor) return;  // the camera's own numbers are back, so nothing is in doubt

  frame.warnings.push_back(fmt::format(
      "{} values from 0 to 1, which are taken as 0 to 65535 ADU; a profile's values.full_scale settles it",
      program.empty() ? "the frame has" : ToUtf8(program.substr(0, 40)) + " writes"));
  const bool lit = info.type != FrameType::kBias && info.type != FrameType::kDark;
  if (!lit || !sample.noisy() || info.is_master || StatedCalibration(fields)) return;
  info.applied = {true, true, true};
  frame.warnings.emplace_back(
      "its values are no longer a camera's whole numbers, so it is taken as calibrated already; if it is "
      "not, "
      "give an --instrument profile with values.calibrated = \"raw\"");
}

}  // namespace nightjar
