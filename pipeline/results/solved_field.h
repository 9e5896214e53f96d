#pragma once

#include "pipeline/results/results.h"

namespace nightjar {

// About the pixel `centre`. `residual` is in arcseconds.
SolvedField DescribeField(const Wcs& wcs, Point centre, int stars, double residual);

}  // namespace nightjar
