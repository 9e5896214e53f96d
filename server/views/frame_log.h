// The log's line about what became of a frame.
#pragma once

#include <string_view>

#include "server/views/views.h"

namespace nightjar {

// A warning if it was refused or has failed, information if it was rejected, and otherwise for debugging.
void LogOutcome(const FrameView& frame, std::string_view device, bool refused = false);

}  // namespace nightjar
