// A mosaic's header.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/mosaic/blend.h"

namespace nightjar::mosaic {

// What the targets' names begin with, such as "M31" for "M31 north" and "M31 south"; otherwise the first.
std::string CommonTarget(std::span<const Piece> pieces);

// What the user should know of how the pieces were placed and matched.
std::vector<std::string> WarningsAbout(const Blend& blend);

// Pixels of the grid; NaN without stars.
double TypicalFwhm(std::span<const Layer> layers);

// Keywords and history, without the WCS.
Product Describe(std::span<const Piece> pieces, std::span<const Blend> blends,
                 std::span<const std::string> warnings);

}  // namespace nightjar::mosaic
