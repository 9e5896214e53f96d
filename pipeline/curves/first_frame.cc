#include "pipeline/curves/first_frame.h"

#include <algorithm>

#include "pipeline/geometry/measures.h"

namespace nightjar::curves {

// By Newton's method.
Point PixelOf(Point in_stack, const Registration& frame) {
  const Point ideal = frame.to_stack.Inverse()(in_stack);
  if (!frame.distortion) return ideal;
  const Distortion& distortion = *frame.distortion;
  Point pixel = ideal;
  for (int round = 0; round < 30; ++round) {
    const Point reached = distortion(pixel);
    if (Distance(reached, ideal) < 1e-3) return pixel;
    const Point right = distortion({pixel.x + 1, pixel.y}), above = distortion({pixel.x, pixel.y + 1});
    const Affine slope{right.x - reached.x, above.x - reached.x, reached.x,
                       right.y - reached.y, above.y - reached.y, reached.y};
    const Point step = slope.Inverse()(ideal);
    pixel = {pixel.x + step.x, pixel.y + step.y};
  }
  return {NAN, NAN};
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
