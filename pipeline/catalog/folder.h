// A catalogue's indexed folder: a manifest, and three arrays as they lie in memory, little-endian.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "pipeline/catalog/star.h"

namespace nightjar {

inline constexpr int kCatalogFormat = 1;
static_assert(sizeof(CatalogStar) == 48);

namespace catalog_file {
inline constexpr char kManifest[] = "catalog.toml";
inline constexpr char kStars[] = "stars.bin";  // CatalogStar, in the order of TiledStar
inline constexpr char kTiles[] = "tiles.bin";  // uint64: each tile's first star, and then the number of all
inline constexpr char kQuads[] = "quads.bin";  // a QuadIndex
}  // namespace catalog_file

struct CatalogManifest {
  std::size_t stars = 0;
  CatalogBands bands;
};

std::string TextOf(const CatalogManifest& manifest);
// Errors name the folder. One of another format is refused.
absl::StatusOr<CatalogManifest> ReadCatalogManifest(const std::filesystem::path& folder);

}  // namespace nightjar
