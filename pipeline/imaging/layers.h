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
  kRaw,  // it reaches beyond them, into the overscan
  kSky,
  kRed,  // these are the colours of kStack
  kGreen,
  kBlue,
};

inline std::optional<int> ColourOf(Layer layer) {
  if (layer < Layer::kRed) return std::nullopt;
  return static_cast<int>(layer) - static_cast<int>(Layer::kRed);
}

inline bool IsStackLayer(Layer layer) {
  return layer <= Layer::kStackFlags || ColourOf(layer);
}

std::string_view NameOf(Layer layer);
std::optional<Layer> LayerNamed(std::string_view name);

}  // namespace nightjar
