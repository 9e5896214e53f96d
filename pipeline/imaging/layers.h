// Imaging's layers, for code that would rather have them checked by the compiler than by name.
#pragma once

#include <optional>
#include <string_view>

namespace nightjar {

enum class Layer {
  kStack,  // these four are in stack coordinates
  kStackVariance,
  kStackWeight,
  kStackFlags,
  kFrame,  // these are the latest frame, in its own trimmed pixels
  kFrameFlags,
  kRaw,
  kSky,
};

inline bool IsStackLayer(Layer layer) {
  return layer <= Layer::kStackFlags;
}

std::string_view NameOf(Layer layer);
std::optional<Layer> LayerNamed(std::string_view name);

}  // namespace nightjar
