#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/apertures.h"

namespace nightjar {

struct CurveOperation {
  MeasureApertures formula;
};

}  // namespace nightjar
