#include "pipeline/imaging/chain.h"

#include "pipeline/sky/subtract.h"
#include "pipeline/steps/cosmic_rays.h"

namespace nightjar {

void ReduceFrames(const ChainContext& context, Batch frames, bool find_stars) {
  Backend& backend = context.backend;
  const Recipe& recipe = context.recipe;
  // While the host fits one frame's background, the device works on the others.
  std::vector<ResidualSky> residuals;
  for (Reduction& frame : frames) residuals.push_back(SubtractSkyPattern(backend, recipe, frame));
  std::vector<Pending<MeasuredStar>> stars;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    Reduction& frame = frames[k];
    SubtractBackground(backend, recipe, residuals[k], frame);
    RemoveCosmicRays(backend, recipe, frame);
    if (find_stars)
      stars.push_back(
          StartFindingStars(backend, frame.sky_free, frame.planes.flags, recipe.star_sigma * frame.noise));
  }
  for (std::size_t k = 0; k < stars.size(); ++k) {
    Reduction& frame = frames[k];
    frame.catalogue =
        MakeStarList(stars[k].Get(), frame.info.distortion.get(), frame.noise,
                     frame.detector.shot_variance / frame.detector.exposure, recipe.star_sigma * frame.noise);
    if (recipe.cosmic_rays && frame.catalogue.count >= 5 && frame.catalogue.fwhm < 1.5) {
      frame.warnings.emplace_back(
          "the stars are under 1.5 px wide and may be taken for cosmic rays: set cosmic_rays.enabled to "
          "false");
    }
  }
}

}  // namespace nightjar
