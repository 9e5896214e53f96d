#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "pipeline/kernels/correlation.h"

namespace nightjar::gpu {

// cuFFT is loaded at run time, so that a machine without a GPU needs none of its 287 MB.
absl::Status LoadCufft();

// The plans of one stream, each made when its size is first used. LoadCufft must have succeeded.
class FftPlans {
 public:
  // cuFFT takes its memory from the driver, so `release_idle_memory` gives back what our pools only keep.
  FftPlans(cudaStream_t stream, std::function<void()> release_idle_memory)
      : stream_(stream), release_idle_memory_(std::move(release_idle_memory)) {}
  ~FftPlans();
  FftPlans(const FftPlans&) = delete;
  FftPlans& operator=(const FftPlans&) = delete;

  void Execute(const ForwardFft& operation);
  void Execute(const InverseFft& operation);

 private:
  int Plan(Size size, bool inverse);

  cudaStream_t stream_;
  std::function<void()> release_idle_memory_;
  std::map<std::tuple<int, int, bool>, int> plans_;
};

}  // namespace nightjar::gpu
