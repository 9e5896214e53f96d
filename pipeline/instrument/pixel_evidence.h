// A frame's pixels, weighed against what its header and names say of its type.
#pragma once

#include <optional>

#include "pipeline/instrument/frame_type.h"
#include "pipeline/instrument/scene_sample.h"

namespace nightjar {

// Whether the pixels may change the type. They never overrule the user, or a keyword that nothing doubts.
bool PixelsMayDecide(const FrameInfo& info, const TypeEvidence& header);

// nullopt when they add nothing.
std::optional<TypeVerdict> TypeByPixels(const RawFrame& frame, const TypeEvidence& header,
                                        const SceneSample& sample);

// Whether it is a raw bias, dark or flat, whose pixels can belie that.
bool PixelsMayDisagree(const FrameInfo& info);

// A warning, or nothing.
std::optional<std::string> Disagreement(const RawFrame& frame, const TypeEvidence& header,
                                        const SceneSample& sample);

}  // namespace nightjar
