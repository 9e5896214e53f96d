// One kernel for each kind of operation.
#pragma once

#include "gpu/kernels/launch.h"

namespace nightjar::gpu {

inline constexpr int kWarp = 32;
inline constexpr int kBlockRows = 8;
inline constexpr int kBlockThreads = kWarp * kBlockRows;
inline constexpr unsigned kWholeWarp = 0xffffffffu;

__device__ inline float WarpSum(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  return value;
}

// Items are few and each is a chain of dependent steps, so a whole block shares one.
struct BlockTeam {
  static constexpr int kSize = 128;

  __device__ int rank() const { return static_cast<int>(threadIdx.x); }
  __device__ float Sum(float value) const {
    __shared__ float parts[kSize / kWarp];
    value = WarpSum(value);
    __syncthreads();  // until all have read the sum before
    if (threadIdx.x % kWarp == 0) parts[threadIdx.x / kWarp] = value;
    __syncthreads();
    float total = 0;
    for (const float part : parts) total += part;
    return total;
  }
};

// A thread needs several loads in flight to fill the memory bus. Heavy formulas have them already.
template <class Op>
constexpr int PixelsPerThread() {
  if constexpr (requires { Op::kPixelsPerThread; }) {
    return Op::kPixelsPerThread;
  } else {
    return 4;
  }
}

template <class Op>
__global__ void __launch_bounds__(kBlockThreads) ForEachPixel(const __grid_constant__ Op op) {
  constexpr int kPixels = PixelsPerThread<Op>();
  const Size size = op.extent();
  const int x = blockIdx.x * kWarp * kPixels + threadIdx.x, y = blockIdx.y * kBlockRows + threadIdx.y;
  if (y >= size.height) return;
  // Without a test between the pixels, their loads can all go out before the first store.
  if (x + (kPixels - 1) * kWarp < size.width) {
#pragma unroll
    for (int k = 0; k < kPixels; ++k) op(x + k * kWarp, y);
  } else if constexpr (kPixels > 1) {
#pragma unroll 1
    for (int column = x; column < size.width; column += kWarp) op(column, y);
  }
}

// A thread of these two takes a short column, whose pixels share their neighbours' loads.
inline constexpr int kColumnHeight = 4;

__device__ inline bool IsInside(int x, int y, int reach, Size size) {
  return x >= reach && y >= reach && x + reach < size.width && y + kColumnHeight - 1 + reach < size.height;
}

template <class Op>
__global__ void __launch_bounds__(kBlockThreads) ForEachNeighbourhood(const __grid_constant__ Op op) {
  const Size size = op.extent();
  const int x = blockIdx.x * kWarp + threadIdx.x, y = (blockIdx.y * kBlockRows + threadIdx.y) * kColumnHeight;
  if (IsInside(x, y, op.reach(), size)) {
#pragma unroll
    for (int k = 0; k < kColumnHeight; ++k) op(Around::Inside(x, y + k, op.reach()));
  } else if (x < size.width) {
#pragma unroll 1
    for (int row = y; row < Min(y + kColumnHeight, size.height); ++row)
      op(Around::Mirrored(x, row, op.reach(), size));
  }
}

// The pixels that pass are pooled, so that the slow work fills whole warps and the other warps retire.
template <class Op>
__global__ void __launch_bounds__(kBlockThreads, 4) Scan(const __grid_constant__ Op op) {
  constexpr int kRows = kBlockRows * kColumnHeight;
  __shared__ unsigned short passed[kWarp * kRows];
  __shared__ int passed_count;
  const int thread = threadIdx.y * kWarp + threadIdx.x;
  if (thread == 0) passed_count = 0;
  __syncthreads();

  const Size size = op.extent();
  const int left = blockIdx.x * kWarp, bottom = blockIdx.y * kRows;
  const int x = left + threadIdx.x, y = bottom + threadIdx.y * kColumnHeight;
  unsigned found = 0;
  if (IsInside(x, y, 1, size)) {
#pragma unroll
    for (int k = 0; k < kColumnHeight; ++k) found |= op.Test(Around::Inside(x, y + k, 1)) ? 1u << k : 0;
  } else if (x < size.width) {
#pragma unroll 1
    for (int k = 0; k < Min(kColumnHeight, size.height - y); ++k) {
      found |= op.Test(Around::Mirrored(x, y + k, 1, size)) ? 1u << k : 0;
    }
  }
  for (; found != 0; found &= found - 1) {
    passed[atomicAdd(&passed_count, 1)] =
        static_cast<unsigned short>((y - bottom + __ffs(found) - 1) * kWarp + threadIdx.x);
  }
  __syncthreads();
#pragma unroll 1
  for (int k = thread; k < passed_count; k += kBlockThreads)
    op.Found(left + passed[k] % kWarp, bottom + passed[k] / kWarp);
}

template <class Op>
__global__ void __launch_bounds__(BlockTeam::kSize) ForEachItem(const __grid_constant__ Op op) {
  op(static_cast<int>(blockIdx.x), BlockTeam{});
}

template <class Op>
void LaunchFormula(const Op& op, cudaStream_t stream) {
  if constexpr (TeamOperation<Op>) {
    if (op.count() > 0) ForEachItem<<<op.count(), BlockTeam::kSize, 0, stream>>>(op);
  } else {
    const Size size = op.extent();
    if (size.width <= 0 || size.height <= 0) return;
    const dim3 block(kWarp, kBlockRows);
    const dim3 columns(DivideUp(size.width, kWarp), DivideUp(size.height, kBlockRows * kColumnHeight));
    if constexpr (ScanOperation<Op>) {
      Scan<<<columns, block, 0, stream>>>(op);
    } else if constexpr (StencilOperation<Op>) {
      ForEachNeighbourhood<<<columns, block, 0, stream>>>(op);
    } else {
      const dim3 rows(DivideUp(size.width, kWarp * PixelsPerThread<Op>()), DivideUp(size.height, kBlockRows));
      ForEachPixel<<<rows, block, 0, stream>>>(op);
    }
  }
}

}  // namespace nightjar::gpu
