// What a stack on a shared grid says of itself, for the mosaic.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/fits/header.h"
#include "pipeline/products/product.h"

namespace nightjar::mosaic {

inline constexpr char kGridKeyword[] = "GRIDDED";

// The WCS that its frames' headers claimed, under names that no reader takes for a WCS.
std::vector<Keyword> ClaimKeywords(const Wcs& claimed);
std::optional<Wcs> ReadClaim(const Header& header);

}  // namespace nightjar::mosaic
