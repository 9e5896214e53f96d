// The pixels of an observation's first frame, in which a recipe names stars: they are known before any stack
// is.
#pragma once

#include <memory>
#include <span>

#include "pipeline/results/results.h"

namespace nightjar::curves {

// Where a frame shows a place of the stack. NaN where the distortion cannot be undone, as far outside it.
Point PixelOf(Point in_stack, const Registration& frame);

class FirstFrame {
 public:
  FirstFrame() = default;
  // The distortion is that of the first of `frames` that is stacked.
  FirstFrame(double output_scale, const StackSummary& stack, std::span<const FrameResult> frames);

  Point ToStack(Point pixel) const;
  Point FromStack(Point place) const { return PixelOf(place, place_); }

 private:
  Registration place_;
};

}  // namespace nightjar::curves
