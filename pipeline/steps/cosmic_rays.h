#pragma once

#include "pipeline/steps/reduction.h"

namespace nightjar {

// Flags hits in a frame whose sky is subtracted, and gives them their neighbours' median.
inline void RemoveCosmicRays(Backend& backend, const Recipe& recipe, Reduction& frame) {
  if (!recipe.cosmic_rays) return;
  const StepScope step(backend, Step::kCosmicRays);
  const FramePlanes& planes = frame.planes;
  backend.Run(FlagCosmicRays{frame.sky_free, planes.variance,
                             frame.undersampled ? frame.expected : In<float>{}, frame.tolerance,
                             static_cast<float>(recipe.cosmic_ray_sigma),
                             static_cast<float>(recipe.cosmic_ray_contrast), planes.flags});
  backend.Run(ReplaceCosmicRays{planes.flags, planes.science});
  if (frame.sky_free.data() != planes.science.data())
    backend.Run(ReplaceCosmicRays{planes.flags, frame.sky_free});
}

}  // namespace nightjar
