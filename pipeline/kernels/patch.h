// Robust figures of the few pixels around one.
#pragma once

#include "pipeline/kernels/sorting.h"

namespace nightjar {

// The pixels around one, mirrored at the image's edges.
struct Patch {
  In<float> image;
  int x, y;

  NIGHTJAR_HD float operator()(int dx, int dy) const {
    return image(Mirror(x + dx, image.width), Mirror(y + dy, image.height));
  }

  // An undefined pixel is taken to be like the one opposite.
  NIGHTJAR_HD float Filled(int dx, int dy) const {
    const float value = (*this)(dx, dy);
    return IsDefined(value) ? value : (*this)(-dx, -dy);
  }

  NIGHTJAR_HD float Median3x3() const {
    float values[9];
    NIGHTJAR_UNROLL
    for (int k = 0; k < 9; ++k) values[k] = Filled(k % 3 - 1, k / 3 - 1);
    return MiddleOf(values).median();
  }

  // Of eight pixels on a circle of radius 2.2.
  NIGHTJAR_HD float InnerRingMedian() const {
    const Patch& p = *this;
    const float values[8] = {p(2, 1), p(1, 2), p(-1, 2), p(-2, 1), p(-2, -1), p(-1, -2), p(1, -2), p(2, -1)};
    return MiddleOf(values).median();
  }

  // Of twelve pixels on a circle of radius 3.
  NIGHTJAR_HD float RingMedian() const {
    const Patch& p = *this;
    const float values[12] = {p(3, 1),   p(2, 2),   p(1, 3),   p(-1, 3), p(-2, 2), p(-3, 1),
                              p(-3, -1), p(-2, -2), p(-1, -3), p(1, -3), p(2, -2), p(3, -1)};
    return MiddleOf(values).median();
  }

  NIGHTJAR_HD float Highest3x3() const {
    float highest = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 9; ++k) highest = Max(highest, Or((*this)(k % 3 - 1, k / 3 - 1), 0.f));
    return highest;
  }

  // As Highest3x3, but it may be negative. Minus infinity when none is defined.
  NIGHTJAR_HD float Peak3x3() const {
    float highest = -kInfinity;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 9; ++k) highest = Max(highest, Or((*this)(k % 3 - 1, k / 3 - 1), -kInfinity));
    return highest;
  }

  // The patch that lies (dx, dy) away, after that step is turned by so many right angles.
  NIGHTJAR_HD Patch Turned(int dx, int dy, int turns) const {
    const int sign = turns < 2 ? 1 : -1;
    return {image, Mirror(x + sign * (turns % 2 == 0 ? dx : -dy), image.width),
            Mirror(y + sign * (turns % 2 == 0 ? dy : dx), image.height)};
  }
  NIGHTJAR_HD float centre() const { return image(x, y); }
};

}  // namespace nightjar
