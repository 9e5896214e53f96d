#include "pipeline/checks/losses.h"

#include <algorithm>

#include "pipeline/registration/registrar.h"

namespace nightjar::checks {

void CheckLostPixels(const Product& stack, double whole_weight, Findings& findings) {
  constexpr double kMostRejectedHoles = 0.002, kMostHoles = 0.02, kMostLost = 0.08;
  constexpr int kRowsLookedAt = 100;
  constexpr Flags kRejected = flag::kCosmicRay | flag::kOutlier | flag::kPersistence;
  const int step = 1 + stack.flags.height / kRowsLookedAt;
  double weight = 0, covered = 0, holes = 0, rejected_holes = 0, rows = 0;
  for (int y = step / 2; y < stack.flags.height; y += step, ++rows) {
    for (int x = 0; x < stack.flags.width; ++x) {
      const Flags flags = stack.flags(x, y);
      if (flags == flag::kNoData) continue;
      weight += stack.weight(x, y), ++covered;
      if ((flags & flag::kNoData) != 0) ++holes, rejected_holes += (flags & kRejected) != 0 ? 1 : 0;
    }
  }
  const double lost = std::max(1 - weight * stack.flags.height / rows / whole_weight, 0.0);
  findings.Measured("CHKHOLES", holes / covered, "share of the covered pixels with no value");
  findings.Measured("CHKLOST", lost, "share of the frames' pixels that was left out");
  if (rejected_holes > kMostRejectedHoles * covered) {
    findings.Doubt(
        "{:.1f}% of the stack has no value, because the pixels were rejected in every frame: DQ says why; "
        "compare with stack.reject and cosmic_rays.enabled set to false",
        100 * rejected_holes / covered);
  } else if (holes > kMostHoles * covered) {
    findings.Doubt(
        "{:.1f}% of the stack has no value, because the pixels are bad in every frame: DQ says why; check "
        "the masters, dither, or set stack.fill",
        100 * holes / covered);
  } else if (lost > kMostLost) {
    findings.Doubt(
        "{:.0f}% of the frames' pixels were left out as bad or as outliers: the DQ of the reduced frames "
        "says why",
        100 * lost);
  }
}

void CheckLostFrames(std::span<const FrameResult> frames, Findings& findings) {
  // A frame of another field has a stack of its own.
  const auto is_offered = [](const FrameResult& frame) {
    return !frame.excluded && frame.reason != kOfAnotherField;
  };
  const auto offered = std::count_if(frames.begin(), frames.end(), is_offered);
  const auto is_lost = [&](const FrameResult& frame) {
    return is_offered(frame) && frame.status != FrameStatus::kStacked;
  };
  const auto lost = std::count_if(frames.begin(), frames.end(), is_lost);
  if (3 * lost > offered) {
    findings.Doubt("{} of the {} frames were left out; the first: {}", lost, offered,
                   std::find_if(frames.begin(), frames.end(), is_lost)->reason);
  }
}

}  // namespace nightjar::checks
