// Finding a frame's stars, in two halves, between which the device measures them.
#pragma once

#include "pipeline/steps/reduction.h"

namespace nightjar {

inline Pending<MeasuredStar> StartFindingStars(Backend& backend, const Recipe& recipe,
                                               const Reduction& frame) {
  return StartFindingStars(backend, frame.sky_free, frame.planes.flags, recipe.star_sigma * frame.noise);
}

inline void ListStars(const Recipe& recipe, const Image<MeasuredStar>& measured, Reduction& frame) {
  frame.catalogue =
      MakeStarList(measured, frame.info.distortion.get(), frame.noise,
                   frame.detector.shot_variance / frame.detector.exposure, recipe.star_sigma * frame.noise);
  frame.figures["frame_depth"] = 5 * frame.noise * std::sqrt(frame.catalogue.noise_area);
}

}  // namespace nightjar
