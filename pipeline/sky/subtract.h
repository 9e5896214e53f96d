// Sky subtraction in two halves, between which the device measures what the first half left.
#pragma once

#include "pipeline/steps/reduction.h"

namespace nightjar {

struct ResidualSky {
  Pending<CellLevel> science, variance;
  Pending<CellLevel> survey;  // of what the neighbours left, where a stiff background may be fitted to that
};

// Subtracts the neighbours' sky, if the frame has any, and adds the noise that calibration left.
ResidualSky SubtractSkyPattern(Backend& backend, const Recipe& recipe, Reduction& frame);

// Subtracts the background and the stripes, and holds the variance to the noise that was measured.
void SubtractBackground(Backend& backend, const Recipe& recipe, ResidualSky& residual, Reduction& frame);

}  // namespace nightjar
