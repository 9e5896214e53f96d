// Small fields with known stars and known noise.
#pragma once

#include <vector>

#include "client/cli/simulator/random.h"
#include "client/cli/simulator/scene.h"
#include "pipeline/photometry/cutout.h"

namespace nightjar::photometry {

struct FieldOptions {
  int side = 360;
  double fwhm = 3, sky = 0, noise = 0, transparency = 1;
  std::uint64_t seed = 1;
};

inline Cutout MakeField(std::vector<simulator::Star> stars, const FieldOptions& options = {}) {
  const Image<float> image(options.side, options.side);
  simulator::Random(options.seed).FillNormal(image.pixels());
  for (float& value : image.pixels()) value = static_cast<float>(options.sky + options.noise * value);
  simulator::Render({.stars = std::move(stars)}, {.fwhm = options.fwhm, .transparency = options.transparency},
                    image);
  return {{0, 0, options.side, options.side}, image};
}

template <class Function>
Cutout MapPixels(const Cutout& like, Function function) {
  Cutout result{like.region, Image<float>(like.region.width, like.region.height)};
  for (int y = 0; y < like.region.height; ++y) {
    for (int x = 0; x < like.region.width; ++x) result.pixels(x, y) = static_cast<float>(function(x, y));
  }
  return result;
}

}  // namespace nightjar::photometry
