// MeasureCells: a block for each cell. Sums run in a fixed order, so the result repeats.
#include "gpu/kernels/loops.cuh"

namespace nightjar::gpu {
namespace {

using Sums = MeasureCells::Sums;

__device__ Sums operator+(Sums a, Sums b) {
  return {a.count + b.count, a.sum + b.sum, a.squares + b.squares, a.pairs + b.pairs,
          a.differences + b.differences};
}

__device__ Sums WarpTotal(Sums s) {
  return {WarpSum(s.count), WarpSum(s.sum), WarpSum(s.squares), WarpSum(s.pairs), WarpSum(s.differences)};
}

// A thread loads kRun pixels of a row at once.
template <bool kMasked, int kWarps, int kRun>
__global__ void __launch_bounds__(kWarp* kWarps) MeasureCell(const __grid_constant__ MeasureCells op) {
  constexpr int kSamples = MeasureCells::kSamples;
  static_assert(kWarp * kWarps >= kSamples);
  __shared__ float samples[kSamples], sorted[kSamples];
  __shared__ float totals[MeasureCells::kRounds][5][kWarps];
  const int lane = threadIdx.x, warp = threadIdx.y, thread = warp * kWarp + lane;
  const Rect cell = op.Cell(blockIdx.x);

  const float sample = thread < kSamples ? op.Sample<kMasked>(cell, thread) : kInfinity;
  if (thread < kSamples) samples[thread] = sample;
  const int defined = __syncthreads_count(IsDefined(sample));
  if (thread < kSamples) {
    int rank = 0;
#pragma unroll
    for (int other = 0; other < kSamples; ++other)
      rank += samples[other] < sample || (samples[other] == sample && other < thread);
    sorted[rank] = sample;
  }
  __syncthreads();

  MeasureCells::Window window = MeasureCells::FirstWindow(sorted, defined);
  CellLevel level{};
  for (auto& total : totals) {
    Sums sums;
    for (int y = cell.y + warp * op.row_step; y < cell.top(); y += kWarps * op.row_step) {
      const int partner = op.PartnerRow(y);
      for (int left = cell.x + lane; left < cell.right(); left += kRun * kWarp) {
#pragma unroll
        for (int k = 0; k < kRun; ++k) {
          const int x = Min(left + k * kWarp, cell.right() - 1);
          const float value = op.Pixel<kMasked>(x, y);
          sums = sums + MeasureCells::Contribution(window, x == left + k * kWarp ? value : kNan,
                                                   op.image(x, partner));
        }
      }
    }
    sums = WarpTotal(sums);
    if (lane == 0) {
      total[0][warp] = sums.count, total[1][warp] = sums.sum, total[2][warp] = sums.squares;
      total[3][warp] = sums.pairs, total[4][warp] = sums.differences;
    }
    __syncthreads();
    sums = lane < kWarps
               ? Sums{total[0][lane], total[1][lane], total[2][lane], total[3][lane], total[4][lane]}
               : Sums{};
    level = op.LevelOf(cell, window, WarpTotal(sums));
    window = MeasureCells::NextWindow(level);
  }
  if (thread == 0) op.cells[blockIdx.x] = level;
}

template <int kWarps, int kRun>
void LaunchCells(const MeasureCells& op, cudaStream_t stream) {
  const auto kernel = op.objects.data ? MeasureCell<true, kWarps, kRun> : MeasureCell<false, kWarps, kRun>;
  kernel<<<op.grid.width * op.grid.height, dim3(kWarp, kWarps), 0, stream>>>(op);
}

}  // namespace

void Launch(const MeasureCells& op, cudaStream_t stream) {
  (op.Cell(0).width <= 2 * kWarp ? LaunchCells<2, 1> : LaunchCells<16, 4>)(op, stream);
}

bool HasKernelsForDevice() {
  cudaFuncAttributes attributes{};
  const bool found = cudaFuncGetAttributes(&attributes, MeasureCell<false, 2, 1>) == cudaSuccess;
  cudaGetLastError();
  return found;
}

}  // namespace nightjar::gpu
