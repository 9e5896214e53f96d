#include "gpu/kernels/loops.cuh"
#include "pipeline/backend/curve_operation.h"

namespace nightjar::gpu {

void Launch(const CurveOperation& operation, cudaStream_t stream) {
  LaunchFormula(operation.formula, stream);
}

}  // namespace nightjar::gpu
