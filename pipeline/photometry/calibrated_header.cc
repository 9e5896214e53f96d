#include "pipeline/photometry/calibrated_header.h"

namespace nightjar::photometry {

void WriteZeroPoint(const Notes& notes, Product& product, StackSummary* stack) {
  const double zero_point = FieldCalibration::FromNotes(notes).zero_point();
  if (!std::isfinite(zero_point)) return;
  product.Set({"MAGZERO", zero_point, "[mag] of 1 ADU/s, from a star of the field"});
  if (!stack) return;
  stack->depth_magnitude = MagnitudeOf(stack->depth, zero_point);
  product.Set({"DEPTHMAG", stack->depth_magnitude, "[mag] point source at 5 sigma"});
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
