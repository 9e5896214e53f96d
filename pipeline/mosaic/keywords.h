// What a stack's header tells the mosaic.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/fits/header.h"
#include "pipeline/products/product.h"
#include "pipeline/results/results.h"

namespace nightjar::mosaic {

inline constexpr char kGridKeyword[] = "GRIDDED", kGridByCatalog[] = "catalogue",
                      kGridByNeighbours[] = "neighbours";

// The WCS that its frames' headers claimed, under names that no reader takes for a WCS.
std::vector<Keyword> ClaimKeywords(const Wcs& claimed);
std::optional<Wcs> ReadClaim(const Header& header);

ZeroPoint ZeroPointIn(const Header& header);

}  // namespace nightjar::mosaic
