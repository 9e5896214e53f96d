// What the empty sky of a stack says of its variance and its calibration.
#pragma once

#include "pipeline/backend/backend.h"
#include "pipeline/checks/findings.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar::checks {

// The same cells of a stack's science and variance planes.
struct SkyCells {
  Image<CellLevel> science, variance;
  Size pixels;  // of the stack
};

void CheckNoise(const SkyCells& cells, const Recipe& recipe, Findings& findings);
// `sky` is the level that was subtracted, in the stack's units.
void CheckShadows(const SkyCells& cells, double sky, Findings& findings);
void CheckEdges(const SkyCells& cells, Findings& findings);
// The cells are those of one calibrated frame, which still has its sky.
void CheckVignetting(const Image<CellLevel>& frame, Findings& findings);

}  // namespace nightjar::checks
