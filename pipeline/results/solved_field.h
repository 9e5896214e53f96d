#pragma once

#include "pipeline/products/product.h"
#include "pipeline/results/results.h"

namespace nightjar {

// About the pixel `centre`. `residual` is in arcseconds.
SolvedField DescribeField(const Wcs& wcs, Point centre, int stars, double residual);

// Those by which a header says that its WCS is solved.
std::vector<Keyword> SolvedKeywords(const SolvedField& field);

}  // namespace nightjar
