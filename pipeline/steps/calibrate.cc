#include "pipeline/steps/calibrate.h"

#include "pipeline/base/status.h"
#include "pipeline/recipe/distortion.h"

namespace nightjar {

absl::StatusOr<Reduction> CalibrateFrame(const ChainContext& context, const RawFrame& raw) {
  Reduction frame{raw.info, raw.cards, context.masters.SetFor(raw.info, context.recipe, context.own_flat)};
  NIGHTJAR_ASSIGN_OR_RETURN(auto distortion,
                            RecipeDistortion(context.recipe, raw.info.width, raw.info.height));
  if (distortion) frame.info.distortion = std::move(distortion);
  NIGHTJAR_ASSIGN_OR_RETURN(
      const UploadedFrame uploaded,
      UploadedFrame::Make(context.backend, raw, context.recipe, frame.masters->linearity));
  frame.detector = uploaded.Model(frame.masters->planes);
  frame.planes = uploaded.Calibrate(frame.masters->planes);
  frame.calibrated = frame.planes.science;
  frame.warnings = raw.warnings;
  frame.warnings.insert(frame.warnings.end(), uploaded.warnings().begin(), uploaded.warnings().end());
  frame.warnings.insert(frame.warnings.end(), frame.masters->warnings.begin(), frame.masters->warnings.end());
  if (!(raw.info.exposure > 0))
    frame.warnings.emplace_back(
        "the exposure time is unknown or 0, so the units are ADU, not ADU/s: a profile's keywords.exposure "
        "can name its keyword");
  return frame;
}

void Persistence::Apply(const ChainContext& context, Reduction& frame) {
  if (context.recipe.persistence_time <= 0) return;
  const StepScope step(context.backend, Step::kCalibrate);
  if (!tainted_until_) {
    tainted_until_ = context.backend.Zeros<float>(frame.size());
    epoch_ = frame.info.start.value_or(absl::UnixEpoch());
  }
  const double start =
      std::max(frame.info.start ? absl::ToDoubleSeconds(*frame.info.start - epoch_) : clock_, 0.0);
  clock_ = start + frame.detector.exposure;
  // A frame that is saturated all over leaves an even glow, which goes out with the sky. Flagging it would
  // leave nothing of the next frames.
  if (frame.level.mean > 0.9 * frame.detector.saturation / frame.detector.exposure) return;
  context.backend.Run(TrackPersistence{static_cast<float>(start),
                                       static_cast<float>(clock_ + context.recipe.persistence_time),
                                       tainted_until_, frame.planes.flags});
}

}  // namespace nightjar
