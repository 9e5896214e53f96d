#pragma once

#include <memory>

#include "pipeline/calibration/master.h"

namespace nightjar {

// The master with its rows in the frame's order. Reading turns whatever says TOP-DOWN, but many programs add
// that card to a master without moving a pixel. So for a frame that has no such card, a ready-made master is
// turned back.
std::shared_ptr<const Master> StoredLike(Backend& backend, std::shared_ptr<const Master> master,
                                         const FrameInfo& frame);

}  // namespace nightjar
