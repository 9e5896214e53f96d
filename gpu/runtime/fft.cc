#include "gpu/runtime/fft.h"

#include <cufft.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <string>

#include "gpu/runtime/check.h"
#include "pipeline/backend/errors.h"

namespace nightjar::gpu {
namespace {

struct Cufft {
  std::string error;  // empty when loaded
  decltype(&cufftPlan2d) plan = nullptr;
  decltype(&cufftSetStream) set_stream = nullptr;
  decltype(&cufftExecR2C) forward = nullptr;
  decltype(&cufftExecC2R) inverse = nullptr;
  decltype(&cufftDestroy) destroy = nullptr;
};

Cufft Load() {
  const std::string name = fmt::format("libcufft.so.{}", CUFFT_VER_MAJOR);
  void* library = dlopen(name.c_str(), RTLD_LAZY);
  if (!library) library = dlopen(("/usr/local/cuda/lib64/" + name).c_str(), RTLD_LAZY);
  Cufft cufft;
  if (!library) {
    cufft.error = fmt::format("cuFFT ({}) is not installed, or not on the library path", name);
    return cufft;
  }
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (!function) cufft.error = fmt::format("{} lacks {}", name, symbol);
  };
  find(cufft.plan, "cufftPlan2d");
  find(cufft.set_stream, "cufftSetStream");
  find(cufft.forward, "cufftExecR2C");
  find(cufft.inverse, "cufftExecC2R");
  find(cufft.destroy, "cufftDestroy");
  return cufft;
}

const Cufft& Library() {
  static const Cufft kLibrary = Load();
  return kLibrary;
}

// cuFFT also gives the vaguer codes when there is no room to load a kernel or its tables.
bool MayLackMemory(cufftResult result) {
  return result == CUFFT_ALLOC_FAILED || result == CUFFT_INTERNAL_ERROR || result == CUFFT_EXEC_FAILED;
}

// So the card itself is asked whether it has failed, and whether it is full.
void CheckFft(cufftResult result, Size size, cudaStream_t stream) {
  if (result == CUFFT_SUCCESS) return;
  cudaGetLastError();  // or the next launch would be blamed for cuFFT's
  if (MayLackMemory(result)) {
    Check(cudaStreamSynchronize(stream));
    std::size_t free = 0, total = 0;
    Check(cudaMemGetInfo(&free, &total));
    // A generous guess at what cuFFT's kernels and its work area take.
    const std::size_t ample = (std::size_t{512} << 20) + 8 * sizeof(cufftComplex) * size.width * size.height;
    if (result == CUFFT_ALLOC_FAILED || free < ample) Check(cudaErrorMemoryAllocation);
  }
  throw DeviceError(fmt::format("cuFFT failed with code {}", static_cast<int>(result)));
}

}  // namespace

absl::Status LoadCufft() {
  return Library().error.empty() ? absl::OkStatus() : absl::UnavailableError(Library().error);
}

FftPlans::~FftPlans() {
  for (const auto& [key, plan] : plans_) Library().destroy(plan);
}

int FftPlans::Plan(Size size, bool inverse) {
  const std::tuple key(size.width, size.height, inverse);
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  cufftHandle plan = 0;
  const auto make = [&] {
    return Library().plan(&plan, size.height, size.width, inverse ? CUFFT_C2R : CUFFT_R2C);
  };
  cufftResult result = make();
  if (MayLackMemory(result)) {
    cudaGetLastError();
    release_idle_memory_();
    result = make();
  }
  CheckFft(result, size, stream_);
  plans_.emplace(key, plan);
  CheckFft(Library().set_stream(plan, stream_), size, stream_);
  return plan;
}

void FftPlans::Execute(const ForwardFft& op) {
  CheckFft(Library().forward(Plan(op.size, false), const_cast<float*>(op.image),
                             reinterpret_cast<cufftComplex*>(op.spectrum)),
           op.size, stream_);
}

void FftPlans::Execute(const InverseFft& op) {
  CheckFft(Library().inverse(Plan(op.size, true), reinterpret_cast<cufftComplex*>(op.spectrum), op.image),
           op.size, stream_);
}

}  // namespace nightjar::gpu
