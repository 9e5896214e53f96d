#include "pipeline/catalog/catalog.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <queue>

#include "pipeline/base/status.h"
#include "pipeline/catalog/folder.h"
#include "pipeline/catalog/tables/star_file.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

std::string NameOfCatalog(const std::filesystem::path& path) {
  std::error_code ignored;
  return ToUtf8(std::filesystem::weakly_canonical(path, ignored).filename().string());
}

// One tile's stars that have not been taken yet.
struct TileCursor {
  const CatalogStar *next, *end;

  // A queue of these gives the brightest star first.
  bool operator<(const TileCursor& other) const {
    return std::tie(next->magnitude, next) > std::tie(other.next->magnitude, other.next);
  }
};

}  // namespace

StarCatalog::StarCatalog(std::string name, CatalogBands bands, std::span<const CatalogStar> stars)
    : name_(std::move(name)), bands_(std::move(bands)) {
  std::vector<TiledStar> tiled;
  tiled.reserve(stars.size());
  for (const CatalogStar& star : stars) tiled.push_back({SkyTileOf(star.position), star});
  std::sort(tiled.begin(), tiled.end());
  std::vector<CatalogStar> kept;
  kept.reserve(tiled.size());
  std::vector<std::uint64_t> starts(SkyTileCount() + 1);
  for (std::size_t k = 0; k < tiled.size(); ++k) {
    if (k == 0 || !tiled[k].Repeats(tiled[k - 1])) kept.push_back(tiled[k].star), ++starts[tiled[k].tile + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Hold(SharedBytes::Own(std::move(kept)), SharedBytes::Own(std::move(starts)));
}

void StarCatalog::Hold(SharedBytes stars, SharedBytes tiles) {
  stars_ = {reinterpret_cast<const CatalogStar*>(stars.bytes.data()),
            stars.bytes.size() / sizeof(CatalogStar)};
  starts_ = {reinterpret_cast<const std::uint64_t*>(tiles.bytes.data()),
             tiles.bytes.size() / sizeof(std::uint64_t)};
  star_bytes_ = std::move(stars), tile_bytes_ = std::move(tiles);
}

absl::StatusOr<std::shared_ptr<const StarCatalog>> StarCatalog::Open(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found)
    return absl::NotFoundError(fmt::format("there is no star catalogue at {}", ToUtf8(path.string())));
  return std::filesystem::is_directory(status) ? OpenFolder(path) : OpenFile(path);
}

absl::StatusOr<std::shared_ptr<const StarCatalog>> StarCatalog::OpenFile(const std::filesystem::path& path) {
  constexpr std::size_t kMostInMemory = 5'000'000;
  std::vector<CatalogStar> stars;
  const auto keep = [&](const CatalogStar& star) {
    stars.push_back(star);
    return stars.size() <= kMostInMemory
               ? absl::OkStatus()
               : BadInput("it has more than {} stars: make a folder of it with `nightjar catalog`",
                          kMostInMemory);
  };
  NIGHTJAR_ASSIGN_OR_RETURN(const TableSummary table, ReadStarFile(path, "", keep));
  const std::string subject = ToUtf8(path.string());
  if (stars.empty()) return BadInput("{}: it has no star with a position and a magnitude", subject);
  auto catalog = std::make_shared<StarCatalog>(NameOfCatalog(path), table.bands, stars);
  catalog->warnings_ = DoubtsAboutTable(subject, table);
  if (!table.other_bands.empty()) {
    catalog->warnings_.push_back(
        fmt::format("{}: zero points will be in its band {}; for {}, see `nightjar catalog --band`", subject,
                    table.bands.magnitude, table.other_bands));
  }
  return catalog;
}

absl::StatusOr<std::shared_ptr<const StarCatalog>> StarCatalog::OpenFolder(
    const std::filesystem::path& path) {
  const std::string subject = ToUtf8(path.string());
  NIGHTJAR_ASSIGN_OR_RETURN(const CatalogManifest manifest, ReadCatalogManifest(path));
  const auto damaged = [&](const absl::Status& cause) {
    return BadInput("{}: {}; make it again with `nightjar catalog`", subject, MessageOf(cause));
  };
  const absl::StatusOr<SharedBytes> stars = MapFile(path / catalog_file::kStars),
                                    tiles = MapFile(path / catalog_file::kTiles),
                                    quads = MapFile(path / catalog_file::kQuads);
  for (const auto* file : {&stars, &tiles, &quads}) {
    if (!file->ok()) return damaged(file->status());
  }
  const std::shared_ptr<StarCatalog> catalog(new StarCatalog);
  catalog->name_ = NameOfCatalog(path), catalog->bands_ = manifest.bands;
  catalog->Hold(*stars, *tiles);
  if (catalog->size() != manifest.stars || std::ssize(catalog->starts_) != SkyTileCount() + 1 ||
      !std::ranges::is_sorted(catalog->starts_) || catalog->starts_.back() != manifest.stars) {
    return damaged(BadInput("its stars or tiles are damaged or cut short"));
  }
  absl::StatusOr<QuadIndex> index = QuadIndex::Open(*quads);
  if (!index.ok()) return damaged(index.status());
  catalog->quads_ = *std::move(index);
  return catalog;
}

std::vector<CatalogStar> StarCatalog::Brightest(SkyPosition centre, double radius, std::size_t most) const {
  const UnitVector axis = DirectionOf(centre);
  const double least_cosine = std::cos(std::min(radius, 180.0) * kRadiansPerDegree);
  std::priority_queue<TileCursor> tiles;
  for (const int tile : SkyTilesAround(centre, radius)) {
    if (starts_[tile] < starts_[tile + 1])
      tiles.push({&stars_[starts_[tile]], stars_.data() + starts_[tile + 1]});
  }
  std::vector<CatalogStar> found;
  while (found.size() < most && !tiles.empty()) {
    TileCursor tile = tiles.top();
    tiles.pop();
    if (DirectionOf(tile.next->position).Dot(axis) >= least_cosine) found.push_back(*tile.next);
    // Most of a deep catalogue's tile lies outside a small cone, and is passed over without trigonometry.
    do ++tile.next;
    while (tile.next != tile.end && std::abs(tile.next->position.dec - centre.dec) > radius);
    if (tile.next != tile.end) tiles.push(tile);
  }
  return found;
}

const QuadIndex& StarCatalog::quads() const {
  std::call_once(quads_made_, [this] {
    if (quads_) return;
    const std::size_t most = QuadStarsInTile(starts_);
    QuadStars chosen;
    for (std::size_t tile = 0; tile + 1 < starts_.size(); ++tile) {
      for (const CatalogStar& star :
           stars_.subspan(starts_[tile], std::min(starts_[tile + 1] - starts_[tile], most)))
        chosen.Add(DirectionOf(star.position), star.magnitude);
    }
    quads_.emplace(std::move(chosen));
  });
  return *quads_;
}

std::size_t QuadStarsInTile(std::span<const std::uint64_t> starts) {
  constexpr std::size_t kMostStars = StarCatalog::kMostQuadStars;
  const auto fits = [&](std::size_t each) {
    std::size_t count = 0;
    for (std::size_t tile = 0; tile + 1 < starts.size(); ++tile)
      count += std::min(starts[tile + 1] - starts[tile], each);
    return count <= kMostStars;
  };
  std::size_t most = 0;
  for (std::size_t step = std::bit_floor(kMostStars); step > 0; step /= 2)
    most += fits(most + step) ? step : 0;
  return most;
}

}  // namespace nightjar
