#pragma once

#include "pipeline/backend/operation.h"
#include "pipeline/kernels/extraction.h"
#include "pipeline/kernels/quiet_offset.h"
#include "pipeline/kernels/slits.h"
#include "pipeline/kernels/spectral_frames.h"

namespace nightjar {

struct SpectrumOperation
    : OperationGroup<QuietOffsetOperations, SpectralFrameOperations, SlitOperations, ExtractionOperations> {
  using OperationGroup::OperationGroup;
};

}  // namespace nightjar
