#include "gpu/kernels/loops.cuh"
#include "pipeline/backend/difference_operation.h"

namespace nightjar::gpu {

void Launch(const DifferenceOperation& operation, cudaStream_t stream) {
  std::visit([stream](const auto& op) { LaunchFormula(op, stream); }, operation.formula);
}

}  // namespace nightjar::gpu
