// Resampling a template onto tonight's pixels.
#pragma once

#include "pipeline/geometry/transform.h"
#include "pipeline/kernels/kernel.h"

namespace nightjar::difference {

// The six-point cubic of Keys 1981, IEEE Trans. ASSP 29, 1153. It is 0 from 3 pixels on.
NIGHTJAR_HD float CubicWeight(float offset) {
  const float s = fabsf(offset);
  const float inner = (4.f / 3 * s - 7.f / 3) * s * s + 1;
  const float middle = ((-7.f / 12 * s + 3) * s - 59.f / 12) * s + 2.5f;
  const float outer = ((1.f / 12 * s - 2.f / 3) * s + 1.75f) * s - 1.5f;
  return s < 1 ? inner : s < 2 ? middle : s < 3 ? outer : 0.f;
}

struct Node {
  float x, y;
};

// Where tonight's pixels lie in another image. Node (i, j) is the place of pixel ((i - 1) kStep, (j - 1)
// kStep).
struct NodeGrid {
  static constexpr int kStep = 64;

  In<Node> nodes;

  static constexpr Size SizeFor(Size image) { return {image.width / kStep + 4, image.height / kStep + 4}; }

  // What one pixel to the right and one up come to.
  struct Steps {
    Node right, up;
  };

  NIGHTJAR_HD Steps StepsAt(int x, int y) const {
    const Node* own = nodes.data + static_cast<std::ptrdiff_t>(y / kStep + 1) * nodes.width + x / kStep + 1;
    const Node right = own[1], up = own[nodes.width];
    return {{(right.x - own->x) / kStep, (right.y - own->y) / kStep},
            {(up.x - own->x) / kStep, (up.y - own->y) / kStep}};
  }

  // A spline without steps, since a step across a star would change its flux.
  NIGHTJAR_HD Node At(int x, int y) const {
    const float u = static_cast<float>(x % kStep) / kStep, v = static_cast<float>(y % kStep) / kStep;
    Node rows[4];
    NIGHTJAR_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Node* row = nodes.data + static_cast<std::ptrdiff_t>(y / kStep + k) * nodes.width + x / kStep;
      rows[k] = Between(row, u);
    }
    return Between(rows, v);
  }

  // Catmull-Rom's, between the middle two of four.
  NIGHTJAR_HD static Node Between(const Node* n, float t) {
    const float before = 0.5f * t * ((2 - t) * t - 1), next = 0.5f * t * ((4 - 3 * t) * t + 1),
                after = 0.5f * t * t * (t - 1);
    return {n[1].x + (before * (n[0].x - n[1].x) + next * (n[2].x - n[1].x) + after * (n[3].x - n[1].x)),
            n[1].y + (before * (n[0].y - n[1].y) + next * (n[2].y - n[1].y) + after * (n[3].y - n[1].y))};
  }
};

// Keeps surface brightness. The cubic is widened for a template of smaller pixels, so that all of them count.
template <int kTaps>
struct WarpTemplate {
  static constexpr int kPixelsPerThread = 1;

  In<float> light;
  In<float> variance;  // where null or undefined, the next two give it
  float sky_variance, shot_variance;
  In<Flags> flags;
  NodeGrid grid;
  float narrowing;  // 1 / the cubic's widening, which is at most kTaps / 6
  float area;       // of one of the template's pixels, in tonight's
  Out<float> out_light, out_variance;
  Out<Flags> out_flags;

  NIGHTJAR_HD Size extent() const { return out_light.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const Node at = grid.At(x, y);
    float value = kNan, noise = kNan;
    int raised = 0;
    if (at.x >= 0 && at.y >= 0 && at.x < static_cast<float>(light.width - 1) &&
        at.y < static_cast<float>(light.height - 1)) {
      const int i = static_cast<int>(at.x), j = static_cast<int>(at.y);
      value = Interpolate(at, i + 1 - kTaps / 2, j + 1 - kTaps / 2);
      const float stated =
          variance.data ? variance(static_cast<int>(rintf(at.x)), static_cast<int>(rintf(at.y))) : kNan;
      noise = Or(stated, sky_variance + shot_variance * Max(Or(value, 0.f), 0.f));
      raised = flags(i, j) | flags(i + 1, j) | flags(i, j + 1) | flags(i + 1, j + 1);
    }
    const bool known = IsDefined(value);
    out_light(x, y) = known ? value : kNan;
    out_variance(x, y) =
        known ? noise * area + Square((raised & flag::kFilled) != 0 ? 0.25f * value : 0.f) : kNan;
    out_flags(x, y) = static_cast<Flags>(raised | (known ? 0 : flag::kNoData));
  }

  NIGHTJAR_HD float Weight(int pixel, float at) const {
    return CubicWeight((static_cast<float>(pixel) - at) * narrowing);
  }

  NIGHTJAR_HD float Interpolate(Node at, int left, int bottom) const {
    if (!light.Contains(left, bottom) || !light.Contains(left + kTaps - 1, bottom + kTaps - 1))
      return InterpolateBesideHoles(at, left, bottom);
    float across[kTaps], along[kTaps], columns[kTaps] = {};
    for (int k = 0; k < kTaps; ++k) across[k] = Weight(left + k, at.x), along[k] = Weight(bottom + k, at.y);
    float sum = 0, total_across = 0, total_along = 0;
    NIGHTJAR_UNROLL
    for (int row = 0; row < kTaps; ++row) {
      const float* pixels = light.data + static_cast<std::ptrdiff_t>(bottom + row) * light.width + left;
      for (int k = 0; k < kTaps; ++k) columns[k] += along[row] * LoadConstant(pixels + k);
    }
    for (int k = 0; k < kTaps; ++k)
      sum += across[k] * columns[k], total_across += across[k], total_along += along[k];
    return IsDefined(sum) ? sum / (total_across * total_along) : InterpolateBesideHoles(at, left, bottom);
  }

  // NaN when the missing pixels matter.
  NIGHTJAR_HD float InterpolateBesideHoles(Node at, int left, int bottom) const {
    if (!IsDefined(light(left + kTaps / 2, bottom + kTaps / 2))) return kNan;
    float sum = 0, total = 0, missing = 0;
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < kTaps * kTaps; ++k) {
      const int x = left + k % kTaps, y = bottom + k / kTaps;
      const float weight = Weight(x, at.x) * Weight(y, at.y),
                  value = light.Contains(x, y) ? light(x, y) : kNan;
      if (IsDefined(value)) {
        sum += weight * value, total += weight;
      } else {
        missing += fabsf(weight);
      }
    }
    return missing < 0.03f * total ? sum / total : kNan;
  }
};

// Gives a part of a frame on the pixels of a stack, bilinearly, for each of several places.
struct WarpSquares {
  static constexpr int kPixelsPerThread = 1;

  In<float> frame;
  const Affine* to_frame;  // for each square, from its own pixels
  Out<float> squares;      // one above the other

  NIGHTJAR_HD Size extent() const { return squares.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const Affine map = to_frame[row / squares.width];
    const int own_row = row % squares.width;
    const double x = map.xx * column + map.xy * own_row + map.dx,
                 y = map.yx * column + map.yy * own_row + map.dy;
    float sum = 0, total = 0;
    if (x >= 0 && y >= 0 && x < frame.width - 1 && y < frame.height - 1) {
      const int left = static_cast<int>(x), bottom = static_cast<int>(y);
      const float u = static_cast<float>(x - left), v = static_cast<float>(y - bottom);
      for (int k = 0; k < 4; ++k) {
        const float value = frame(left + k % 2, bottom + k / 2);
        const float weight = (k % 2 == 1 ? u : 1 - u) * (k / 2 == 1 ? v : 1 - v);
        if (IsDefined(value)) sum += weight * value, total += weight;
      }
    }
    squares(column, row) = total > 0.01f ? sum / total : kNan;
  }
};

using WarpOperations = Operations<WarpTemplate<8>, WarpTemplate<12>, WarpSquares>;

}  // namespace nightjar::difference
