// Sums over a small box of pixels, shared among a GPU's team or a CPU's vector lanes.
#pragma once

#include "pipeline/base/image.h"
#include "pipeline/kernels/kernel.h"

// Only the CPU's loops, which include Highway first, are compiled with this pragma.
#ifdef HWY_TARGET
#define NIGHTJAR_LANES _Pragma("omp simd")
#else
#define NIGHTJAR_LANES
#endif

namespace nightjar {

inline constexpr int kBoxLanes = 8;

// The pixels within `reach` of the one at (x, y).
NIGHTJAR_HD Rect BoxAround(float x, float y, int reach) {
  return {static_cast<int>(rintf(x)) - reach, static_cast<int>(rintf(y)) - reach, 2 * reach + 1,
          2 * reach + 1};
}

// A row is taken kBoxLanes pixels at a time, so `term` also sees pixels of the image beside the box. Each
// lane keeps sums of its own, which lets the compiler vectorise without reordering additions.
template <int kSums, class Term>
NIGHTJAR_HD void SumByLanes(Rect box, int image_width, float (&sums)[kSums], Term term) {
  float lanes[kSums][kBoxLanes] = {};
  for (int y = box.y; y < box.top(); ++y) {
    for (int first = box.x; first < box.right(); first += kBoxLanes) {
      const int start = Min(first, image_width - kBoxLanes), end = box.right();
      const auto add = [&](int lane) {
        const int x = start + lane;
        float parts[kSums];
        term(x, y, parts);
        const float inside = (x >= first ? 1.f : 0.f) * (x < end ? 1.f : 0.f);
        NIGHTJAR_UNROLL
        for (int k = 0; k < kSums; ++k) lanes[k][lane] += inside * parts[k];
      };
      NIGHTJAR_LANES
      for (int lane = 0; lane < kBoxLanes; ++lane) add(lane);
    }
  }
  for (int k = 0; k < kSums; ++k) {
    const float* own = lanes[k];
    sums[k] = ((own[0] + own[4]) + (own[2] + own[6])) + ((own[1] + own[5]) + (own[3] + own[7]));
  }
}

// Sums over every `stride`th column and row of the part of `box` that is in the image. term(x, y, parts) sets
// all the parts of a pixel, finite and without branches. Every member of the team calls this, and gets the
// sums.
template <int kSums, class Team, class Term>
NIGHTJAR_HD void SumInBox(Rect box, int stride, Size image, Team team, float (&sums)[kSums], Term term) {
  box = Intersection(box, {0, 0, image.width, image.height});
  if constexpr (Team::kSize == 1) {
    if (stride == 1 && image.width >= kBoxLanes) return SumByLanes(box, image.width, sums, term);
  }
  const int columns = (Max(box.width, 0) + stride - 1) / stride,
            rows = (Max(box.height, 0) + stride - 1) / stride;
  NIGHTJAR_UNROLL
  for (int k = 0; k < kSums; ++k) sums[k] = 0;
  for (int index = team.rank(); index < columns * rows; index += Team::kSize) {
    float parts[kSums];
    term(box.x + index % columns * stride, box.y + index / columns * stride, parts);
    NIGHTJAR_UNROLL
    for (int k = 0; k < kSums; ++k) sums[k] += parts[k];
  }
  NIGHTJAR_UNROLL
  for (int k = 0; k < kSums; ++k) sums[k] = team.Sum(sums[k]);
}

}  // namespace nightjar
