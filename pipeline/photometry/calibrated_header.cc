#include "pipeline/photometry/calibrated_header.h"

#include "pipeline/results/zero_point.h"

namespace nightjar::photometry {

void ChooseZeroPoint(const Notes& notes, const Recipe& recipe, StackSummary& stack) {
  if (const double typed = ZeroPointOf(notes, recipe); std::isfinite(typed)) stack.zero_point = {typed};
  stack.depth_magnitude = MagnitudeOf(stack.depth, stack.zero_point.magnitude);
}

void WriteZeroPoint(const StackSummary& stack, Product& product) {
  SetZeroPointKeywords(stack.zero_point, product);
  if (std::isfinite(stack.depth_magnitude))
    product.Set({"DEPTHMAG", stack.depth_magnitude, "[mag] point source at 5 sigma"});
}

void WriteZeroPoint(const Notes& notes, Product& frame) {
  const double zero_point = FieldCalibration::FromNotes(notes).zero_point();
  if (std::isfinite(zero_point)) SetZeroPointKeywords({zero_point}, frame);
}

std::optional<Wcs> HeaderWcs(const StackSummary& stack) {
  std::optional<Wcs> wcs = stack.wcs;
  if (wcs) wcs->to_plane = wcs->to_plane.After(stack.to_observation.Inverse());
  return wcs;
}

void WriteKnownPositions(const Notes& notes, const StackSummary& stack, Product& product) {
  const FieldCalibration calibration = FieldCalibration::FromNotes(notes);
  std::optional<Wcs> wcs = calibration.Correct(HeaderWcs(stack));
  if (calibration.stars().empty() || !wcs) return;
  wcs->to_plane =
      wcs->to_plane.After(stack.to_observation).After(Affine::Shift(stack.bounds.x, stack.bounds.y));
  product.wcs = wcs;
  product.history.emplace_back("The WCS rests on star positions that the observer gave.");
}

}  // namespace nightjar::photometry
