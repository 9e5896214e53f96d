// Which night an observation belongs to.
#pragma once

#include <span>
#include <string>

#include "server/storage/storage.h"

namespace nightjar {

// By the header's time, or else by the frame's arrival.
std::string NightOf(const FrameRecord& frame, const FrameInfo& info);
// Until it has a frame, the night in which it was opened.
std::string NightOf(const ObservationRecord& observation);

// An index of an earlier format, or one that was rebuilt, lacks nights. This reads them from the frames'
// headers, and stores them.
void NameMissingNights(Storage& storage, std::span<ObservationOutline> observations);

}  // namespace nightjar
