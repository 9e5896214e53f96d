#pragma once

#include "pipeline/engine/kind.h"

namespace nightjar {

// Frames of one field, registered and drizzled into a stack.
const Kind& ImagingKind();

}  // namespace nightjar
