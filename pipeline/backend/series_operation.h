#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/centring.h"
#include "pipeline/kernels/series.h"
#include "pipeline/kernels/shift_and_add.h"

namespace nightjar {

struct SeriesOperation : OperationGroup<SeriesOperations, CentringOperations, ShiftAndAddOperations> {
  using OperationGroup::OperationGroup;
};

}  // namespace nightjar
