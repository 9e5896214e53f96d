#include "gpu/kernels/loops.cuh"
#include "pipeline/backend/census_operation.h"

namespace nightjar::gpu {

void Launch(const CensusOperation& operation, cudaStream_t stream) {
  std::visit([stream](const auto& op) { LaunchFormula(op, stream); }, operation.formula);
}

}  // namespace nightjar::gpu
