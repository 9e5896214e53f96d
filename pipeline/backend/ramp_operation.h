#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/ramp.h"

namespace nightjar {

struct RampOperation : OperationGroup<RampOperations> {
  using OperationGroup::OperationGroup;
};

}  // namespace nightjar
