// One list of sources for the stacks or mosaics of one field in several filters.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "pipeline/mosaic/samples.h"

namespace nightjar::mosaic {

// Solved monochrome images that have the very same pixels, in sets of two filters or more. Of several in one
// filter, a set has the longest exposure.
std::vector<std::vector<Piece>> SetsOnOneGrid(std::span<const Piece> images);

// Of one such set, the bluest first. Gives the number of sources.
absl::StatusOr<int> WriteFilterTable(Backend& backend, std::span<const Piece> images,
                                     const std::filesystem::path& path, const Progress& progress);

}  // namespace nightjar::mosaic
