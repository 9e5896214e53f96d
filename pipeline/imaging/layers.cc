#include "pipeline/imaging/layers.h"

#include "pipeline/imaging/kind.h"

namespace nightjar {

std::string_view NameOf(Layer layer) {
  return ImagingKind().layers[static_cast<std::size_t>(layer)].name;
}

std::optional<Layer> LayerNamed(std::string_view name) {
  const std::vector<LayerType>& layers = ImagingKind().layers;
  for (std::size_t k = 0; k < layers.size(); ++k) {
    if (layers[k].name == name && !layers[k].of_search) return static_cast<Layer>(k);
  }
  return std::nullopt;
}

}  // namespace nightjar
