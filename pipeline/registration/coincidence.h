// What stands behind a correlation's peak. Any bright spot of one frame makes a peak with any of the other.
#pragma once

#include "pipeline/base/image.h"

namespace nightjar {

struct Coincidence {
  double coefficient = 0;  // of correlation where the frames overlap: 1 when they show the same
  double area = 0;         // pixels that make the peak
  double two_largest = 1;  // the share of the peak that its two largest patches make

  // Several separate sources meet, or an extended one has the same form in both.
  bool IsBeyondChance() const;
};

// Of two images of sources alone, with `subject` moved by (dx, dy).
Coincidence MeasureCoincidence(const Image<float>& reference, const Image<float>& subject, int dx, int dy);

}  // namespace nightjar
