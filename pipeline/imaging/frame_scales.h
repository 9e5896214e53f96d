// Registration compares each frame's flux with one other's, by a median that is good to half a percent. The
// edge of a stack comes from few frames, and it is there that a mosaic is matched, so that is not enough.
#pragma once

#include <span>

#include "pipeline/imaging/pass.h"

namespace nightjar {

// Fits the scales of all the stacked frames to all their stars at once. Their geometric mean stays as it was.
// There is one subject for each record, and `bounds` are the stack's.
void RefineScales(std::span<const Subject> subjects, std::span<SweptFrame> records, Rect bounds);

}  // namespace nightjar
