#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/source_measures.h"

namespace nightjar {

struct CensusOperation
    : OperationGroup<SourceSearchOperations, SourceFitOperations, SourceMeasureOperations> {
  using OperationGroup::OperationGroup;
};

}  // namespace nightjar
