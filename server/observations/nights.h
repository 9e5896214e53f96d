// Which night an observation belongs to.
#pragma once

#include <string>

#include "server/storage/storage.h"

namespace nightjar {

// By the header's time, or else by the frame's arrival.
std::string NightOf(const FrameRecord& frame, const FrameInfo& info);
// Until it has a frame, the night in which it was opened.
std::string NightOf(const ObservationRecord& observation);

}  // namespace nightjar
