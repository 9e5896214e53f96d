// The smooth part of what a frame has and the stack has not.
#pragma once

#include "pipeline/backend/backend.h"

namespace nightjar {

// `science` less `expected`, without stars, hits and trails. It is defined everywhere. Waits for the device.
Plane<float> BackgroundDifference(Backend& backend, const Plane<float>& science,
                                  const Plane<float>& expected);

}  // namespace nightjar
