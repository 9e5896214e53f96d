#pragma once

#include <optional>
#include <string_view>

#include "pipeline/base/image.h"

namespace nightjar {

struct HeaderSection {
  Rect rect;                                    // zero-based
  bool reversed_x = false, reversed_y = false;  // written from high to low
};

// IRAF's "[17:528,1:520]", with any blanks. `*` is the whole of an axis of the given size. "[0:0,0:0]",
// the usual way to say none, is an empty rectangle.
std::optional<HeaderSection> ParseSection(std::string_view text, int width = 0, int height = 0);

}  // namespace nightjar
