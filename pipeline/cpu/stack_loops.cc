#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cpu/stack_loops.cc"
#include <hwy/foreach_target.h>

#include "pipeline/cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightjar::cpu::HWY_NAMESPACE {

// The sums of one row of a tile, as arrays that vectorise.
struct TileRow {
  float light[kDrizzleTile], weight[kDrizzleTile], variance[kDrizzleTile];
  int flags[kDrizzleTile];

  NIGHTJAR_HD DrizzleSums Get(int k) const { return {light[k], weight[k], variance[k], flags[k]}; }
  NIGHTJAR_HD void Set(int k, DrizzleSums sums) {
    light[k] = sums.light, weight[k] = sums.weight, variance[k] = sums.variance, flags[k] = sums.flags;
  }
};

// Unless a frame is turned or rescaled, a row of a tile reads a few straight runs of it, forwards or (after
// a meridian flip) backwards, and needs no gathering loads. False when that is not so.
template <int kDirection, class Op>
NIGHTJAR_HD bool AddRuns(const Op& op, const DrizzleFrame frame, const TileMap tile, int row_in_tile,
                         TileRow& sums) {
  constexpr int kLast = kDrizzleTile - 1;
  Spot first = Spot::Of(tile, 0, row_in_tile), last = Spot::Of(tile, kLast, row_in_tile);
  const float sag = Max(tile.u.Sag(), tile.v.Sag()) + 1e-4f;
  const float reach = op.drop.reach(first.jacobian);
  const float reach_u = reach * Max(first.u_per_output, last.u_per_output) + sag;
  const float reach_v = reach * Max(first.v_per_output, last.v_per_output) + sag;
  const float last_u = last.u - kDirection * kLast;
  const int first_i = static_cast<int>(ceilf(Min(first.u, last_u) - reach_u));
  const int last_i = static_cast<int>(floorf(Max(first.u, last_u) + reach_u));
  const int first_j = static_cast<int>(ceilf(Min(first.v, last.v) - reach_v));
  const int last_j = static_cast<int>(floorf(Max(first.v, last.v) + reach_v));
  const int leftmost = tile.column + first_i + Min(kDirection * kLast, 0);
  const int rightmost = tile.column + last_i + Max(kDirection * kLast, 0);
  if ((last_i - first_i + 1) * (last_j - first_j + 1) > 20 || leftmost < 0 ||
      rightmost >= op.frame_size.width)
    return false;

  float u[kDrizzleTile], v[kDrizzleTile], xu[kDrizzleTile], xv[kDrizzleTile], yu[kDrizzleTile],
      yv[kDrizzleTile];
  for (int k = 0; k < kDrizzleTile; ++k) {
    Spot spot = Spot::Of(tile, k, row_in_tile);
    u[k] = spot.u, v[k] = spot.v;
    xu[k] = spot.jacobian.xu, xv[k] = spot.jacobian.xv, yu[k] = spot.jacobian.yu, yv[k] = spot.jacobian.yv;
  }
  TileRow own{};
  for (int j = Max(first_j, -tile.row); j <= Min(last_j, op.frame_size.height - 1 - tile.row); ++j) {
    for (int i = first_i; i <= last_i; ++i) {
      const int start = (tile.row + j) * op.frame_size.width + tile.column + i;
      NIGHTJAR_INDEPENDENT
      for (int k = 0; k < kDrizzleTile; ++k) {
        const float share =
            op.Share({xu[k], xv[k], yu[k], yv[k]}, static_cast<float>(i + kDirection * k) - u[k],
                     static_cast<float>(j) - v[k]);
        own.Set(k, Op::Added(own.Get(k), frame, start, kDirection * k, share));
      }
    }
  }
  for (int k = 0; k < kDrizzleTile; ++k) sums.Set(k, Op::Weighted(sums.Get(k), own.Get(k), frame));
  return true;
}

template <bool kFull>
__attribute__((flatten, noinline)) void RunTurboBand(const Drizzle<TurboDrop, kFull>& shared, int first,
                                                     int end) {
  Drizzle<TurboDrop, kFull> op = shared;
  for (int row = first; row < end; ++row) {
    for (int left = 0; left < op.area.width; left += kDrizzleTile) {
      TileRow sums;
      NIGHTJAR_INDEPENDENT
      for (int k = 0; k < kDrizzleTile; ++k) sums.Set(k, op.Load(left + k, row));
      for (int f = 0; f < op.frame_count; ++f) {
        const TileMap& tile = op.TileOf(f, left, row);
        if (!tile.covered) continue;
        const int line = row % kDrizzleTile;
        if (tile.u.x > 0 ? AddRuns<1>(op, op.frames[f], tile, line, sums)
                         : AddRuns<-1>(op, op.frames[f], tile, line, sums))
          continue;
        for (int k = 0; k < kDrizzleTile; ++k) {
          DrizzleSums one[] = {sums.Get(k)};
          op.AddFrame(op.frames[f], tile, k, line, one);
          sums.Set(k, one[0]);
        }
      }
      NIGHTJAR_INDEPENDENT
      for (int k = 0; k < kDrizzleTile; ++k) op.Store(left + k, row, sums.Get(k));
    }
  }
}

// Whether `count` places fall, one after another, within one row of the stack. They then need no gathering
// loads.
NIGHTJAR_HD bool FallsStraight(const float* xs, const float* ys, int count, Size stack) {
  const float u = floorf(xs[0]), v = floorf(ys[0]);
  if (!(u >= 0 && v >= 0 && u < static_cast<float>(stack.width - count) &&
        v < static_cast<float>(stack.height - 1)))
    return false;
  int within = 0;
  for (int k = 0; k < count; ++k) {
    const float du = xs[k] - (u + static_cast<float>(k)), dv = ys[k] - v;
    within += (du >= 0) & (du < 1) & (dv >= 0) & (dv < 1) ? 1 : 0;
  }
  return within == count;
}

template <bool kWeighted>
__attribute__((flatten, noinline)) void RunProjectBand(const MapAndProject<kWeighted>& shared, int first,
                                                       int end) {
  constexpr int kRun = 64;
  MapPixels map = shared.map;
  Project<kWeighted> op = shared.project;
  const int width = op.extent().width;
  for (int row = first; row < end; ++row) {
    for (int start = 0; start < width; start += kRun) {
      float xs[kRun], ys[kRun];
      for (int k = 0; k < kRun; ++k) {
        MapPixels::Place place = map.At(start + k, row);
        xs[k] = place.x, ys[k] = place.y;
      }
      const int count = Min(kRun, width - start);
      if (FallsStraight(xs, ys, count, op.light.size())) {
        const int x = static_cast<int>(xs[0]), y = static_cast<int>(ys[0]);
        NIGHTJAR_INDEPENDENT
        for (int k = 0; k < count; ++k) op.From(start + k, row, {xs[k], ys[k]}, x + k, y, true);
      } else {
        NIGHTJAR_INDEPENDENT
        for (int k = 0; k < count; ++k) op.At(start + k, row, {xs[k], ys[k]});
      }
    }
  }
}

struct StackRunner {
  template <class Op>
  void operator()(const Op& op) const {
    RunAll(op, RunBand);
  }
  // A tile's map takes as long as some hundred pixels, and there are too few to be shared out as pixels are.
  void operator()(const MapTiles& op) const {
    ForEachBand(op.extent().height, 256 * op.extent().width,
                [&](int first, int end) { RunBand(op, first, end); });
  }
  template <bool kFull>
  void operator()(const Drizzle<TurboDrop, kFull>& op) const {
    RunAll(op, RunTurboBand<kFull>);
  }
  template <bool kWeighted>
  void operator()(const MapAndProject<kWeighted>& op) const {
    RunAll(op, RunProjectBand<kWeighted>);
  }
};

void ExecuteStack(const StackOperation& operation) {
  std::visit(StackRunner{}, operation);
}

}  // namespace nightjar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightjar::cpu {

HWY_EXPORT(ExecuteStack);

void Execute(const StackOperation& operation) {
  HWY_DYNAMIC_DISPATCH(ExecuteStack)(operation);
}

}  // namespace nightjar::cpu
#endif
