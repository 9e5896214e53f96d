// Stands in for cuFFT and for the few calls of the CUDA runtime that judge its failures.
#pragma once

#include <cuda_runtime_api.h>
#include <cufft.h>

#include <cstddef>

namespace nightjar::gpu {

struct MockCard {
  cufftResult planning = CUFFT_SUCCESS, executing = CUFFT_SUCCESS;
  cudaError_t fault = cudaSuccess;  // one that sticks
  std::size_t free_bytes = std::size_t{8} << 30;
  int transforms = 0;  // that succeeded
};

MockCard& TheMockCard();

}  // namespace nightjar::gpu
