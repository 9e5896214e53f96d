// Fits a WCS to matched stars, with as much distortion as they support.
#pragma once

#include "pipeline/astrometry/solution.h"

namespace nightjar::astrometry {

// It takes three matches or more, of which a minority may be wrong. The odds are left for the caller.
Solution FitSolution(const Field& field, std::vector<MatchedStar> matches, int max_order);

}  // namespace nightjar::astrometry
