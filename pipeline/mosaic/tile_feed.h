// Gives the source table its tiles from files, which may fail at any of them.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "pipeline/census/census.h"
#include "pipeline/mosaic/samples.h"

namespace nightjar::mosaic {

// `read` gives a product without planes for a blank region. After an error, which goes to `failure`, every
// tile is blank. The references must outlive the reader.
inline census::TileReader TileFeed(Backend& backend, std::function<absl::StatusOr<Product>(Rect)> read,
                                   const Progress& progress, absl::Status& failure) {
  return [&backend, read = std::move(read), &progress, &failure](Rect region) -> census::Planes {
    if (failure.ok()) failure = progress();
    if (!failure.ok()) return {};
    const absl::StatusOr<Product> tile = read(region);
    failure = tile.status();
    return tile.ok() && !tile->science.empty() ? census::Upload(backend, *tile) : census::Planes();
  };
}

}  // namespace nightjar::mosaic
