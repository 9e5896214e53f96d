#pragma once

#include "pipeline/engine/kind.h"

namespace nightjar {

// Every kind that Nightjar has.
Kinds BuiltInKinds();

}  // namespace nightjar
