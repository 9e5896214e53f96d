// Frames that are the majority are no outliers. So each pixel of a stack counts the frames that rejection has
// taken from it, and refuses to give up more than its quota.
#pragma once

#include "pipeline/kernels/pixel_map.h"

namespace nightjar {

// One frame's access to the counts. Frames take turns, in a fixed order.
struct RejectionQuota {
  MapPixels map;       // without its planes
  float reach;         // stack pixels from a drop's centre to the centres of those that it touches
  In<float> depth;     // of the stack
  float per_depth;     // frames that may go for each unit of that
  std::uint32_t turn;  // from 1 to 65535, and unlike that of the frames just before
  // The last turn that counted, above 16 bits of count. Starts as zeros. Null for no limit.
  Out<std::uint32_t> tallies;
  int* contested = nullptr;  // set to 1 when only the earlier frames' counts refuse; may be null

  // Counts the frame as taken from the stack's pixels under one of its own, unless one of them refuses. The
  // answer leaves this frame's own counts out, so it does not depend on the threads' order.
  NIGHTJAR_HD bool Take(int x, int y) const {
    if (!tallies.data) return true;
    const MapPixels::Place at = map.At(x, y);
    const int left = Max(static_cast<int>(ceilf(at.x - reach)), 0),
              right = Min(static_cast<int>(floorf(at.x + reach)), tallies.width - 1);
    const int bottom = Max(static_cast<int>(ceilf(at.y - reach)), 0),
              top = Min(static_cast<int>(floorf(at.y + reach)), tallies.height - 1);
    for (int row = bottom; row <= top; ++row) {
      for (int column = left; column <= right; ++column) {
        // A quarter is for the edges of drops, and for frames of slightly different weights.
        const float quota = per_depth * depth(column, row) + 0.25f;
        if (!(static_cast<float>(Before(column, row) + 1) > quota)) continue;
        if (contested && quota >= 1) Poke(*contested, 1);
        return false;
      }
    }
    for (int row = bottom; row <= top; ++row) {
      for (int column = left; column <= right; ++column) {
        const std::uint32_t count = Before(column, row) + 1;
        Poke(tallies(column, row), turn << 16 | (count < 0xffffu ? count : 0xffffu));
      }
    }
    return true;
  }

  NIGHTJAR_HD std::uint32_t Before(int column, int row) const {
    const std::uint32_t tally = Peek(tallies(column, row));
    return (tally & 0xffffu) - (tally >> 16 == turn ? 1u : 0u);
  }
};

// Unflags the outliers that the quota refuses, or all of them.
struct PardonOutliers {
  bool all;
  RejectionQuota quota;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return flags.size(); }
  NIGHTJAR_HD bool Test(Around at) const { return (flags(at.x, at.y) & flag::kOutlier) != 0; }
  NIGHTJAR_HD void Found(int x, int y) const {
    const auto others = static_cast<Flags>(flags(x, y) & ~flag::kOutlier);
    // The stack never had a pixel that is unusable anyway.
    if (all || ((others & flag::kUnusable) == 0 && !quota.Take(x, y))) flags(x, y) = others;
  }
};

}  // namespace nightjar
