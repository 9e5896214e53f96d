#include "tests/gpu/mock_cuda.h"

namespace nightjar::gpu {

MockCard& TheMockCard() {
  static MockCard card;
  return card;
}

}  // namespace nightjar::gpu

using nightjar::gpu::TheMockCard;

cufftResult cufftPlan2d(cufftHandle*, int, int, cufftType) {
  return TheMockCard().planning;
}
cufftResult cufftSetStream(cufftHandle, cudaStream_t) {
  return CUFFT_SUCCESS;
}
cufftResult cufftExecR2C(cufftHandle, cufftReal*, cufftComplex*) {
  if (TheMockCard().executing == CUFFT_SUCCESS) ++TheMockCard().transforms;
  return TheMockCard().executing;
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* spectrum, cufftReal* image) {
  return cufftExecR2C(plan, image, spectrum);
}
cufftResult cufftDestroy(cufftHandle) {
  return CUFFT_SUCCESS;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return TheMockCard().fault;
}
cudaError_t cudaGetLastError() {
  return TheMockCard().fault;
}
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = TheMockCard().free_bytes, *total = std::size_t{16} << 30;
  return TheMockCard().fault;
}
const char* cudaGetErrorName(cudaError_t) {
  return "mock";
}
const char* cudaGetErrorString(cudaError_t) {
  return "a mock's error";
}
