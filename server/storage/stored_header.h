// What a frame's header means, as bytes for the index.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/frame/frame.h"

namespace nightjar {

std::string EncodeHeader(const FrameInfo& info);
// Absent for bytes that are damaged, or of a version of Nightjar whose FrameInfo had other members.
std::optional<FrameInfo> ParseStoredHeader(std::string_view bytes);

}  // namespace nightjar
