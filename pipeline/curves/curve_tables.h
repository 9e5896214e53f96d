#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "pipeline/curves/timing.h"
#include "pipeline/products/product.h"
#include "pipeline/results/results.h"

namespace nightjar::curves {

struct CurveTables {
  Product product;  // CURVES, STARS, COMPARISONS and FRAMES
  std::vector<std::string> warnings;
};

// The curves of the wanted stars. It uses no device, and leaves stars
// out once `stop` is requested.
CurveTables MakeCurveTables(const Photometry& photometry, const StackSummary& stack, const StackSky& sky,
                            const std::stop_token& stop = {});

}  // namespace nightjar::curves
