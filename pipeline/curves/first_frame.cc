#include "pipeline/curves/first_frame.h"

#include <algorithm>

#include "pipeline/geometry/inverse.h"

namespace nightjar::curves {

Point PixelOf(Point in_stack, const Registration& frame) {
  const Point ideal = frame.to_stack.Inverse()(in_stack);
  return frame.distortion ? Preimage(*frame.distortion, ideal) : ideal;
}

FirstFrame::FirstFrame(double output_scale, const StackSummary& stack, std::span<const FrameResult> frames) {
  const double zoom = 1 / output_scale;
  place_.to_stack =
      stack.to_observation.Inverse().After({zoom, 0, 0.5 * zoom - 0.5, 0, zoom, 0.5 * zoom - 0.5});
  const auto first = std::ranges::find(frames, FrameStatus::kStacked, &FrameResult::status);
  if (first != frames.end()) place_.distortion = first->registration.distortion;
}

Point FirstFrame::ToStack(Point pixel) const {
  return place_.to_stack(place_.distortion ? (*place_.distortion)(pixel) : pixel);
}

}  // namespace nightjar::curves
