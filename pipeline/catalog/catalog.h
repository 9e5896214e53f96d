// A star catalogue, from one of an archive's files or from an indexed folder. Any thread may use it.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "pipeline/catalog/quad_index.h"
#include "pipeline/catalog/tiles.h"

namespace nightjar {

class StarCatalog {
 public:
  // All of Tycho-2. More would take more memory to index, and longer to search in vain.
  static constexpr std::size_t kMostQuadStars = 2'600'000;

  // A file is read into memory, and a folder is mapped. Errors name the path; NotFound when it is not there.
  static absl::StatusOr<std::shared_ptr<const StarCatalog>> Open(const std::filesystem::path& path);
  StarCatalog(std::string name, CatalogBands bands, std::span<const CatalogStar> stars);

  const std::string& name() const { return name_; }
  const CatalogBands& bands() const { return bands_; }
  std::size_t size() const { return stars_.size(); }
  // What is doubtful about the file, each beginning with its path.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // The `most` brightest stars that are listed within `radius` degrees, the brightest first.
  std::vector<CatalogStar> Brightest(SkyPosition centre, double radius, std::size_t most) const;
  // For a search of the whole catalogue. Of a large one it has the brightest stars of each tile. A file's is
  // made when it is first asked for.
  const QuadIndex& quads() const;

 private:
  StarCatalog() = default;
  static absl::StatusOr<std::shared_ptr<const StarCatalog>> OpenFile(const std::filesystem::path& path);
  static absl::StatusOr<std::shared_ptr<const StarCatalog>> OpenFolder(const std::filesystem::path& path);
  void Hold(SharedBytes stars, SharedBytes tiles);

  std::string name_;
  CatalogBands bands_;
  std::vector<std::string> warnings_;
  SharedBytes star_bytes_, tile_bytes_;
  std::span<const CatalogStar> stars_;     // in the order of TiledStar
  std::span<const std::uint64_t> starts_;  // of each tile's stars, and then their number
  mutable std::once_flag quads_made_;
  mutable std::optional<QuadIndex> quads_;
};

// How many of each tile's stars go into a catalogue's quads. `starts` is as in StarCatalog.
std::size_t QuadStarsInTile(std::span<const std::uint64_t> starts);

}  // namespace nightjar
