// Which surface is a frame's background, where that is not the mesh.
#pragma once

#include "pipeline/steps/reduction.h"

namespace nightjar {

inline constexpr char kNoSkyWarning[] =
    "extended light fills the frame and leaves no sky to measure: its faintest parts are taken for sky, so "
    "surface brightness may be too low. Off-source frames would give the sky; sky.method = \"off\" keeps it "
    "in";

inline bool AsksForStiffSky(const Recipe& recipe) {
  return recipe.sky_model == SkyModel::kPlane || recipe.sky_model == SkyModel::kConstant;
}

// The background that sky.model, sky.mask or a wide object calls for, on a grid for SubtractMeshFrom. Empty
// when the mesh serves. `survey` and `cells` are the frame's coarse cells and those of its mesh, the latter
// without what the user masked. Warns when the frame has no sky.
Image<float> StiffBackground(const Recipe& recipe, const Image<CellLevel>& survey,
                             const Image<CellLevel>& cells, Reduction& frame);

}  // namespace nightjar
