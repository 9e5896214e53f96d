#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/colour.h"

namespace nightjar {

struct ColourOperation : OperationGroup<ColourOperations> {
  using OperationGroup::OperationGroup;
};

}  // namespace nightjar
