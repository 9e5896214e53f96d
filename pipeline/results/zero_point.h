// A zero point in a frame's figures, in a stack of frames and in a header.
#pragma once

#include "pipeline/products/product.h"
#include "pipeline/results/results.h"

namespace nightjar {

// What the catalogue gave for this frame alone; NaN without that.
ZeroPoint FrameZeroPoint(const FrameResult& frame);
void NoteZeroPoint(const ZeroPoint& zero_point, FrameResult& frame);

// The zero point of a stack, from those of its frames.
class MeanZeroPoint {
 public:
  // The frame is multiplied by `scale`, and stacked with `weight`. One without a zero point is passed over.
  void Add(const ZeroPoint& frame, double scale, double weight);
  ZeroPoint Mean() const;

 private:
  ZeroPoint sums_ = {0, 0, 0, 0, 0, 0};
  double weight_ = 0, colour_weight_ = 0;
};

// Replaces MAGZERO, and the keywords of its error and colour term. With NaN it only removes them.
void SetZeroPointKeywords(const ZeroPoint& zero_point, Product& product);

}  // namespace nightjar
