#include "pipeline/steps/calibrate.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "pipeline/base/status.h"
#include "pipeline/detector/channels.h"
#include "pipeline/instrument/amplifiers.h"
#include "pipeline/instrument/bayer.h"
#include "pipeline/recipe/distortion.h"
#include "pipeline/recipe/distortion_tables.h"
#include "pipeline/steps/rereading.h"

namespace nightjar {
namespace {

void WarnOfValues(const Recipe& recipe, const RawFrame& raw, Reduction& frame) {
  const DetectorModel& detector = frame.detector;
  const NoiseEvidence& evidence = frame.masters->planes.evidence;
  const std::string& unit = raw.info.unit;
  if (!(raw.info.exposure > 0) && (unit.empty() || unit == "electron")) {
    frame.warnings.emplace_back(
        "the exposure time is unknown or 0, so the units are ADU, not ADU/s: a profile's keywords.exposure "
        "can name its keyword");
  }
  if (detector.read_noise_contradicted) {
    frame.warnings.push_back(
        fmt::format("the header's read noise is {:.3g} e, but the {} give {:.2g} ADU in a frame, which the "
                    "variance uses unless detector.read_noise is set",
                    raw.amplifiers[0].read_noise.value_or(0), evidence.from_biases ? "biases" : "darks",
                    std::sqrt(detector.read_variance)));
  }
  if (evidence.has_offset && !raw.info.applied.bias && (raw.images[0].planes == 1 || raw.info.rgb)) {
    const bool darker = raw.amplifiers.size() == 1 && detector.zero_level > kLeastPedestal &&
                        raw.values.level + 5 * raw.values.noise < 0.8 * detector.zero_level;
    const bool fractional = raw.values.step == 0 && evidence.raw_offset && raw.info.coadds == 1;
    if (darker || fractional) {
      frame.warnings.push_back(fmt::format(
          "{}, so it may be calibrated already: if so, give an --instrument profile with values.calibrated = "
          "\"BDF\"",
          darker ? "the frame is darker than its bias or dark"
                 : "the frame's values have fractions, unlike its biases' or darks'"));
    }
  }
  const std::string lower = absl::AsciiStrToLower(unit);
  const auto is_per = [&](const char* area) { return absl::StrContains(lower, area); };
  if (recipe.output_scale != 1 && (is_per("sr") || is_per("arcsec") || is_per("beam"))) {
    frame.warnings.push_back(
        fmt::format("drizzle.scale keeps sums and not surface brightness: divide the stack by {:g} to get {}",
                    recipe.output_scale * recipe.output_scale, unit));
  }
}

absl::StatusOr<Reduction> CalibrateWith(const ChainContext& context, const RawFrame& raw,
                                        std::shared_ptr<const CalibrationSet> masters) {
  Reduction frame{WithRecipePattern(raw.info, context.recipe), raw.cards, std::move(masters)};
  NIGHTJAR_ASSIGN_OR_RETURN(auto distortion,
                            RecipeDistortion(context.recipe, raw.info.width, raw.info.height));
  if (distortion) frame.info.distortion = std::move(distortion);
  if (!frame.info.distortion) frame.info.distortion = context.optics;
  NIGHTJAR_ASSIGN_OR_RETURN(UploadedFrame uploaded, UploadedFrame::Make(context.backend, raw, context.recipe,
                                                                        frame.masters->linearity));
  uploaded.CheckStrips(frame.masters->strips);
  frame.detector = uploaded.Model(frame.masters->planes);
  frame.planes = uploaded.Calibrate(frame.masters->planes);
  frame.calibrated = frame.planes.science;
  frame.untrimmed = UntrimmedBounds(raw);
  frame.warnings = raw.warnings;
  if (!frame.info.bayer_doubt.empty()) frame.warnings.push_back(frame.info.bayer_doubt);
  for (std::string& doubt : DistortionTableDoubts(context.recipe, raw.info.width, raw.info.height))
    frame.warnings.push_back(std::move(doubt));
  frame.warnings.insert(frame.warnings.end(), uploaded.warnings().begin(), uploaded.warnings().end());
  frame.warnings.insert(frame.warnings.end(), frame.masters->warnings.begin(), frame.masters->warnings.end());
  WarnOfValues(context.recipe, raw, frame);
  return frame;
}

std::shared_ptr<const CalibrationSet> MastersFor(const ChainContext& context, const FrameInfo& info) {
  return context.masters.SetWith(WithRecipePattern(info, context.recipe), context.recipe, context.own_flat,
                                 context.fitted_flats);
}

absl::StatusOr<Reduction> CalibrateAndReread(const ChainContext& context, const RawFrame& raw,
                                             std::shared_ptr<const CalibrationSet> masters) {
  const Calibrator calibrate = std::bind_front(CalibrateWith, std::cref(context));
  NIGHTJAR_ASSIGN_OR_RETURN(Reduction frame, calibrate(raw, std::move(masters)));
  return RereadByNoise(context, raw, std::move(frame), calibrate);
}

absl::StatusOr<Reduction> CalibrateAs(const ChainContext& context, RawFrame raw, FrameInfo info) {
  raw.info = std::move(info);
  return CalibrateAndReread(context, raw, MastersFor(context, raw.info));
}

}  // namespace

absl::StatusOr<Reduction> CalibrateFrame(const ChainContext& context, const RawFrame& raw) {
  const FrameInfo& info = raw.info;
  std::shared_ptr<const CalibrationSet> masters = MastersFor(context, info);
  // Where neither a card nor the recipe gives a pattern, the masters know more than the frame's own pixels.
  if (context.recipe.bayer_pattern == BayerPattern::kAuto && (info.bayer_from_pixels || !IsColour(info))) {
    // Flats are bright, and show a mosaic that a faint sky hides.
    if (const std::string& pattern = masters->flat_pattern; !pattern.empty()) {
      if (pattern != info.bayer_pattern) return CalibrateAs(context, raw, WithPatternOfFlats(info, pattern));
    } else if (info.bayer_from_pixels && (masters->planes.has_flat || masters->planes.evidence.has_offset)) {
      // A monochrome sensor's own pattern goes out with its masters.
      absl::StatusOr<Reduction> plain = CalibrateAs(context, raw, WithoutPattern(info));
      // A bias that is left in dilutes the colours.
      const double least_share = masters->planes.evidence.has_offset ? 0.1 : 0.025;
      if (!plain.ok() || !ShowsMosaic(context.backend, plain->calibrated, least_share)) return plain;
    }
  }
  return CalibrateAndReread(context, raw, std::move(masters));
}

void Persistence::Apply(const ChainContext& context, Reduction& frame) {
  if (context.recipe.persistence_time <= 0) return;
  const StepScope step(context.backend, Step::kCalibrate);
  if (tainted_until_.empty()) {
    for (const Reduction& part : frame.parts())
      tainted_until_.push_back(context.backend.Zeros<float>(part.size()));
    if (!epoch_) epoch_ = frame.info.start.value_or(absl::UnixEpoch());
  }
  // A colour frame among others is not stacked.
  if (tainted_until_.size() != frame.parts().size()) return;
  const double start =
      std::max(frame.info.start ? absl::ToDoubleSeconds(*frame.info.start - *epoch_) : clock_, 0.0);
  clock_ = start + frame.detector.exposure;
  // A frame that is saturated all over leaves an even glow, which goes out with the sky. Flagging it would
  // leave nothing of the next frames.
  if (frame.level.mean > 0.9 * frame.detector.saturation / frame.detector.exposure) return;
  for (std::size_t k = 0; k < tainted_until_.size(); ++k) {
    context.backend.Run(TrackPersistence{static_cast<float>(start),
                                         static_cast<float>(clock_ + context.recipe.persistence_time),
                                         tainted_until_[k], frame.parts()[k].planes.flags});
  }
}

}  // namespace nightjar
