// Plain arithmetic on whole images.
#pragma once

#include "pipeline/base/image.h"
#include "pipeline/kernels/kernel.h"

namespace nightjar {

// Sets bytes to zero. Each back end has its own.
struct Clear {
  void* data;
  std::size_t bytes;
};

// out = a_scale a + b_scale b + constant. `out` may be either input.
struct AddScaled {
  In<float> a;
  float a_scale;
  In<float> b;
  float b_scale, constant;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    out(x, y) = a_scale * a(x, y) + b_scale * b(x, y) + constant;
  }
};

// Copies all of `from` into `to`, with its corner at (x, y).
template <class T>
struct Paste {
  In<T> from;
  int x, y;
  Out<T> to;

  NIGHTJAR_HD Size extent() const { return from.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const { to(x + column, y + row) = from(column, row); }
};

// The mean, or the maximum, of the defined ones among 3 x 3 pixels that lie `step` apart. Repeated with
// growing steps, it makes a wide filter in a few passes.
template <bool kMaximum>
struct Filter {
  In<float> in;
  int step;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD int reach() const { return step; }
  NIGHTJAR_HD void operator()(Around at) const {
    float values[9];
    at.Gather(in, values);
    float sum = 0, count = 0, highest = -kInfinity;
    NIGHTJAR_UNROLL
    for (const float value : values) {
      sum += Or(value, 0.f);
      count += IsDefined(value) ? 1.f : 0.f;
      highest = value > highest ? value : highest;
    }
    out(at.x, at.y) = kMaximum ? Or(highest, kNan) : Divide(sum, count);
  }
};

// Bins a region of an image for display. It shows `flags` when `values` is null.
struct Bin {
  In<float> values;
  In<float> weights;  // when set, `values` is divided by this, `weight_power` times
  int weight_power;
  In<Flags> flags;  // with `values`, pixels that are cosmic rays are left out
  Size source;
  Rect region;
  int bin;
  float scale;
  Out<float> out;
  int hidden_flags;  // are not shown

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const int left = region.x + column * bin, bottom = region.y + row * bin;
    if (bin == 1 && weight_power == 1) {  // the stack at full size, without the loops' cost
      const bool inside = values.Contains(left, bottom);
      const float light = values(inside ? left : 0, inside ? bottom : 0),
                  weight = weights(inside ? left : 0, inside ? bottom : 0);
      out(column, row) = inside && weight > 0 ? scale * light / weight : kNan;
      return;
    }
    const int right = Min(Min(left + bin, region.right()), source.width);
    const int top = Min(Min(bottom + bin, region.top()), source.height);
    float sum = 0, count = 0;
    int united = 0;
    for (int y = Max(bottom, 0); y < top; ++y) {
      for (int x = Max(left, 0); x < right; ++x) {
        const int raised = flags.data ? flags(x, y) : 0;
        const float weight = weights.data ? weights(x, y) : 1.f;
        float value = values.data ? values(x, y) : 0.f;
        for (int k = 0; k < weight_power; ++k) value /= weight;
        if (weight <= 0 || !IsDefined(value) || (values.data && (raised & flag::kCosmicRay))) continue;
        sum += value, count += 1, united |= raised & ~hidden_flags;
      }
    }
    out(column, row) = count == 0 ? kNan : values.data ? scale * sum / count : static_cast<float>(united);
  }
};

using ArithmeticOperations =
    Operations<AddScaled, Paste<float>, Paste<Flags>, Paste<std::uint32_t>, Filter<false>, Filter<true>, Bin>;

}  // namespace nightjar
