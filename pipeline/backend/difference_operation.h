#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/subtraction.h"

namespace nightjar {

struct DifferenceOperation : OperationGroup<difference::WarpOperations, difference::KernelFitOperations,
                                            difference::SubtractionOperations> {
  using OperationGroup::OperationGroup;
};

}  // namespace nightjar
