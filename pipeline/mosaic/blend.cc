#include "pipeline/mosaic/blend.h"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/stacking/accumulator.h"

namespace nightjar::mosaic {
namespace {

bool KeepsItsSky(const Layer& layer) {
  return std::ranges::any_of(layer.piece().file.header().Entries(), [](const HeaderEntry& entry) {
    return entry.commentary && entry.text.starts_with("recipe: sky.method = \"off\"");
  });
}

// Running means, so that a pixel of one layer keeps its value to the bit, in any units.
void AddLayer(const Product& layer, Rect part, float scale, const SkyPlane& sky, Rect region, Product& tile) {
  tbb::parallel_for(0, part.height, [&](int v) {
    const int y = part.y - region.y + v;
    for (int u = 0; u < part.width; ++u) {
      const int x = part.x - region.x + u;
      const float weight = layer.weight(u, v) / (scale * scale), before = tile.weight(x, y);
      if (weight == 0) {
        if (before == 0) tile.flags(x, y) |= layer.flags(u, v);
        continue;
      }
      const auto value = static_cast<float>(scale * layer.science(u, v) - sky.At(part.x + u, part.y + v));
      const float variance = scale * scale * layer.variance(u, v), share = weight / (before + weight);
      const bool first = before == 0;
      tile.science(x, y) = first ? value : tile.science(x, y) + share * (value - tile.science(x, y));
      tile.variance(x, y) =
          first ? variance : Square(1 - share) * tile.variance(x, y) + Square(share) * variance;
      tile.flags(x, y) = layer.flags(u, v) | (first ? 0 : tile.flags(x, y));
      tile.weight(x, y) = before + weight;
    }
  });
}

}  // namespace

absl::StatusOr<Product> Blend::Read(Rect region) const {
  if (region == last_region) return last_tile;
  last_region = {}, last_tile = {};
  Product tile = BlankTile(region.width, region.height);
  for (const std::size_t k : LayersIn(layers, region)) {
    const Rect part = Intersection(layers[k].bounds(), region);
    NIGHTJAR_ASSIGN_OR_RETURN(const Product layer, layers[k].Read(part, colour));
    AddLayer(layer, part, static_cast<float>(scales.factors[k]), skies[k], region, tile);
  }
  last_region = region, last_tile = tile;
  return tile;
}

absl::StatusOr<Blend> MatchLayers(Backend& backend, std::span<const Layer> layers, Rect bounds, int colour,
                                  const Progress& progress) {
  NIGHTJAR_ASSIGN_OR_RETURN(Samples samples, TakeSamples(backend, layers, bounds, colour, progress));
  Blend blend{layers, colour, MatchScales(layers, samples)};
  blend.skies = std::ranges::all_of(layers, KeepsItsSky)
                    ? MatchDifferences(layers, blend.scales.factors, bounds, std::move(samples.cells))
                    : MatchSkies(layers, blend.scales.factors, bounds, std::move(samples.cells));
  return blend;
}

absl::StatusOr<Product> ReadGrey(std::span<const Blend> blends, Rect region) {
  if (blends.size() == 1) return blends[0].Read(region);
  const int width = region.width, height = region.height;
  const Product grey{{width, height}, {width, height}, {width, height}, {width, height}};
  for (const Blend& blend : blends) {
    NIGHTJAR_ASSIGN_OR_RETURN(const Product own, blend.Read(region));
    const float share = blend.colour == 1 ? 0.5F : 0.25F;
    for (std::size_t k = 0; k < own.science.size(); ++k) {
      grey.science.pixels()[k] += share * own.science.pixels()[k];
      grey.variance.pixels()[k] += share * share * own.variance.pixels()[k];
      grey.flags.pixels()[k] |= own.flags.pixels()[k];
      grey.weight.pixels()[k] += share * share / own.weight.pixels()[k];
    }
  }
  for (float& weight : grey.weight.pixels()) weight = 1 / weight;
  return grey;
}

}  // namespace nightjar::mosaic
