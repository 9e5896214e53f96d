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
  if (recipe.cosmic_rays && frame.catalogue.count >= 5 && frame.catalogue.fwhm < 1.5) {
    frame.warnings.emplace_back(
        "the stars are under 1.5 px wide and may be taken for cosmic rays: set cosmic_rays.enabled to "
        "false");
  }
}

}  // namespace nightjar
