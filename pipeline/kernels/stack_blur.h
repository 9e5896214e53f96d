// Making a stack's PSF vary smoothly, as a kernel needs it to.
#pragma once

#include "pipeline/kernels/drops.h"
#include "pipeline/kernels/template_warp.h"

namespace nightjar::difference {

struct BlurringFrame {
  NodeGrid grid;  // from the stack's pixels to its own
  float weight;
  float seeing;  // px^2 on each axis, less the mean of all frames
};

// A stack's pixel is a mean of the frames' pixels near it, so it is blurred by how far those happen to lie,
// and by the seeing of the frames that reach it. This takes out what differs from the typical blur, by the
// first two derivatives of the image. Only bright pixels need it. The outputs start as copies.
struct EvenOutBlur {
  In<float> light;
  float threshold;
  const BlurringFrame* frames;
  int frame_count;
  Size frame_size;
  TurboDrop drop;
  float drop_variance;  // px^2 on each axis, on average; 0 for drops that are not modelled
  int step;             // px over which the seeing's derivatives are taken
  float most_seeing;    // px^2 that two derivatives can stand for
  Out<float> out_light, variance;

  // Weighted sums over the frames' pixels, of their offsets in the stack.
  struct Moments {
    float total = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0, seeing = 0;
  };

  NIGHTJAR_HD Size extent() const { return light.size(); }
  NIGHTJAR_HD bool Test(Around at) const { return light(at.x, at.y) > threshold; }

  NIGHTJAR_HD void Found(int x, int y) const {
    Moments m;
    for (int k = 0; k < frame_count; ++k) Add(frames[k], x, y, m);
    float v[9], wide[9];
    Around::Mirrored(x, y, 1, light.size()).Gather(light, v);
    Around::Mirrored(x, y, step, light.size()).Gather(light, wide);
    const float share = 1 / m.total;
    const float by_drops =
        0.5f *
        (share * (m.x * (v[5] - v[3]) + m.y * (v[7] - v[1]) + 0.5f * m.xy * (v[0] + v[8] - v[2] - v[6])) +
         (share * m.xx - drop_variance) * (v[3] + v[5] - 2 * v[4]) +
         (share * m.yy - drop_variance) * (v[1] + v[7] - 2 * v[4]));
    const float bend =
        0.5f * (wide[1] + wide[3] + wide[5] + wide[7] - 4 * wide[4]) / static_cast<float>(step * step);
    const float seeing = Or(share * m.seeing, 0.f);
    out_light(x, y) = v[4] - (drop_variance > 0 ? Or(by_drops, 0.f) : 0.f) -
                      Or(Clamp(seeing, -most_seeing, most_seeing) * bend, 0.f);
    // Seeing is more than a width, so half of that may be wrong, and in several pixels alike.
    variance(x, y) += Square(1.5f * Or(seeing * bend, 0.f));
  }

  NIGHTJAR_HD void Add(const BlurringFrame& frame, int x, int y, Moments& m) const {
    const Node at = frame.grid.At(x, y);
    if (!(at.x > -1 && at.y > -1 && at.x < static_cast<float>(frame_size.width) &&
          at.y < static_cast<float>(frame_size.height)))
      return;
    const NodeGrid::Steps steps = frame.grid.StepsAt(x, y);
    const Node right = steps.right, up = steps.up;
    const float inverse = 1 / (right.x * up.y - right.y * up.x);
    const float wide = drop.extent * (fabsf(right.x) + fabsf(up.x)),
                high = drop.extent * (fabsf(right.y) + fabsf(up.y));
    const int left = Max(static_cast<int>(ceilf(at.x - wide)), 0),
              last = Min(static_cast<int>(floorf(at.x + wide)), frame_size.width - 1);
    const int bottom = Max(static_cast<int>(ceilf(at.y - high)), 0),
              top = Min(static_cast<int>(floorf(at.y + high)), frame_size.height - 1);
    for (int row = bottom; row <= top; ++row) {
      for (int column = left; column <= last; ++column) {
        const float du = static_cast<float>(column) - at.x, dv = static_cast<float>(row) - at.y;
        const float dx = inverse * (up.y * du - up.x * dv), dy = inverse * (right.x * dv - right.y * du);
        const float weight = frame.weight * drop(dx, dy, {});
        m.total += weight, m.x += weight * dx, m.y += weight * dy, m.seeing += weight * frame.seeing;
        m.xx += weight * dx * dx, m.xy += weight * dx * dy, m.yy += weight * dy * dy;
      }
    }
  }
};

}  // namespace nightjar::difference
