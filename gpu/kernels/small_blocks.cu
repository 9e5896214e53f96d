// Copies and clears of a few words. As kernels they follow other kernels at once, whereas the driver's own
// wait some 5 microseconds for another engine.
#include "gpu/kernels/launch.h"

namespace nightjar::gpu {
namespace {

constexpr int kThreads = 256;

__global__ void SetWords(std::uint32_t* to, const std::uint32_t* from, int words) {
  if (const int k = blockIdx.x * kThreads + threadIdx.x; k < words) to[k] = from ? from[k] : 0;
}

}  // namespace

bool LaunchIfSmall(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  constexpr std::size_t kMostBytes = 64 << 10;
  const std::uintptr_t all =
      reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from) | bytes;
  if (bytes == 0 || bytes > kMostBytes || all % sizeof(std::uint32_t) != 0) return false;
  const int words = static_cast<int>(bytes / sizeof(std::uint32_t));
  SetWords<<<DivideUp(words, kThreads), kThreads, 0, stream>>>(
      static_cast<std::uint32_t*>(to), static_cast<const std::uint32_t*>(from), words);
  return true;
}

}  // namespace nightjar::gpu
