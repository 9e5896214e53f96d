#include "pipeline/census/census.h"

#include <algorithm>
#include <numeric>

#include "pipeline/backend/census_operation.h"
#include "pipeline/census/tile.h"
#include "pipeline/geometry/point_grid.h"

namespace nightjar::census {
namespace {

struct Tile {
  Rect own;
  Rect region;  // with a margin

  Point origin() const { return {1.0 * region.x, 1.0 * region.y}; }
};

// Pixel centres are at whole numbers.
bool LiesIn(Rect rect, Point place, double slack) {
  return place.x >= rect.x - 0.5 - slack && place.x < rect.right() - 0.5 + slack &&
         place.y >= rect.y - 0.5 - slack && place.y < rect.top() - 0.5 + slack;
}

// Of equal size, row by row. The margin holds a source's sky, and the neighbours that reach into that.
std::vector<Tile> TilesOf(Size size, int side, const Options& options) {
  const double aperture = options.apertures.empty() ? 0 : options.apertures.back();
  const int margin = static_cast<int>(std::max(std::fmax(64, 12 * options.fwhm), 3 * aperture));
  const std::int64_t columns = DivideUp(size.width, side), rows = DivideUp(size.height, side);
  const auto edge = [](std::int64_t k, std::int64_t count, int pixels) {
    return static_cast<int>(k * pixels / count);
  };
  std::vector<Tile> tiles;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const int x = edge(column, columns, size.width), y = edge(row, rows, size.height);
      const Rect own{x, y, edge(column + 1, columns, size.width) - x, edge(row + 1, rows, size.height) - y};
      tiles.push_back(
          {own, Intersection({x - margin, y - margin, own.width + 2 * margin, own.height + 2 * margin},
                             {0, 0, size.width, size.height})});
    }
  }
  return tiles;
}

template <class T>
Plane<T> UploadPart(Backend& backend, const Image<T>& image, Rect region) {
  if (image.empty()) return {};
  if (region.width == image.width) return backend.Table(&image(0, region.y), {region.width, region.height});
  const Image<T> part(region.width, region.height);
  for (int y = 0; y < region.height; ++y)
    std::copy_n(&image(region.x, region.y + y), region.width, &part(0, y));
  return backend.Table(part.pixels().data(), {part.width, part.height});
}

template <class T>
Plane<T> CutPart(Backend& backend, const Plane<T>& plane, Rect region) {
  const Size size{region.width, region.height};
  if (!plane || size == plane.size) return plane;
  Plane<T> part = backend.New<T>(size);
  backend.Run(CutTile<T>{plane, region.x, region.y, part});
  return part;
}

TileReader ReaderOf(Backend& backend, const Planes& planes) {
  return [&](Rect region) { return CutOut(backend, planes, region); };
}

// Each tile's wings are uncertain on their own, which would make a step in the fluxes from one to the next.
// Gives the census of the whole, without its sources.
Census JoinScales(std::vector<Census>& parts) {
  Census whole;
  double sum = 0, weight = 0;
  for (const Census& part : parts) {
    if (part.psf.profile.empty()) continue;
    if (whole.psf.profile.empty() || part.psf.stars > whole.psf.stars) whole.psf = part.psf;
    if (whole.apertures.empty() || !part.sources.empty()) whole.apertures = part.apertures;
    const double own = 1 / (std::pow(part.psf.flux_error, 2) + 1e-6);
    sum += own * part.psf.CoreShare(), weight += own;
  }
  for (Census& part : parts) {
    if (part.sources.empty() || parts.size() == 1) continue;
    const double factor = part.psf.CoreShare() * weight / sum;
    for (Source& source : part.sources)
      source.flux = {factor * source.flux.value, factor * source.flux.error};
  }
  return whole;
}

using TileWork =
    std::function<Census(std::size_t tile, const Planes&, const Options&, std::optional<PsfFit>& lent)>;

// The first tile with sources sets the apertures of all. The latest few before any has a PSF to lend, such as
// the corners of a turned mosaic, are done again when one has.
std::vector<Census> DoTiles(std::span<const Tile> tiles, const TileReader& read, Options options,
                            const TileWork& work) {
  constexpr std::size_t kMostWaiting = 4;
  std::vector<Census> parts(tiles.size());
  std::vector<std::pair<std::size_t, Planes>> waiting;
  std::optional<PsfFit> lent;
  for (std::size_t k = 0; k < tiles.size(); ++k) {
    const Planes planes = read(tiles[k].region);
    if (!planes.science) continue;
    parts[k] = work(k, planes, options, lent);
    if (parts[k].sources.empty()) continue;
    options.apertures = parts[k].apertures;
    if (lent) {
      for (const auto& [tile, own] : std::exchange(waiting, {})) parts[tile] = work(tile, own, options, lent);
    } else {
      if (waiting.size() == kMostWaiting) waiting.erase(waiting.begin());
      waiting.emplace_back(k, planes);
    }
  }
  return parts;
}

void SortByFlux(std::vector<Source>& sources) {
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(sources.size());
  for (const Source& source : sources)  // one without a flux is saturated throughout
    order.emplace_back(std::isnan(source.flux.value) ? -INFINITY : -source.flux.value, order.size());
  std::ranges::sort(order);
  std::vector<Source> sorted;
  sorted.reserve(sources.size());
  for (const auto& [flux, index] : order) sorted.push_back(sources[index]);
  sources = std::move(sorted);
}

}  // namespace

Planes Upload(Backend& backend, const Product& product, Rect region) {
  if (region.empty()) region = {0, 0, product.science.width, product.science.height};
  return {UploadPart(backend, product.science, region), UploadPart(backend, product.variance, region),
          UploadPart(backend, product.flags, region), UploadPart(backend, product.weight, region)};
}

Planes CutOut(Backend& backend, const Planes& planes, Rect region) {
  return {CutPart(backend, planes.science, region), CutPart(backend, planes.variance, region),
          CutPart(backend, planes.flags, region), CutPart(backend, planes.weight, region)};
}

Census TakeCensus(Backend& backend, const Planes& planes, const Options& options) {
  return TakeCensus(backend, planes.science.size, ReaderOf(backend, planes), options);
}

Census TakeCensus(Backend& backend, Size size, const TileReader& read, const Options& options, int side) {
  // Two tiles put a source on their border in slightly different places, so both offer it.
  constexpr double kBorder = 2;  // pixels
  const std::vector<Tile> tiles = TilesOf(size, side, options);
  std::vector<Census> parts = DoTiles(
      tiles, read, options, [&](std::size_t, const Planes& planes, const Options& settled, auto& lent) {
        return SearchTile(backend, planes, settled, lent);
      });
  Census whole = JoinScales(parts);
  PointGrid on_borders({0, 0, size.width, size.height}, 1024 * tiles.size());
  for (std::size_t k = 0; k < tiles.size(); ++k) {
    const Tile& tile = tiles[k];
    for (Source& source : std::exchange(parts[k].sources, {})) {
      source.position = {source.position.x + tile.origin().x, source.position.y + tile.origin().y};
      bool wanted = LiesIn(tile.own, source.position, kBorder);
      if (wanted && !LiesIn(tile.own, source.position, -2 * kBorder)) {
        on_borders.ForEachNear(source.position, kBorder,
                               [&](std::size_t other, double) { wanted &= other == k; });
        if (wanted) on_borders.Add(source.position, k);
      }
      if (wanted) whole.sources.push_back(source);
    }
  }
  SortByFlux(whole.sources);
  return whole;
}

Census MeasurePlaces(Backend& backend, const Planes& planes, std::span<const Point> places,
                     const Options& options) {
  return MeasurePlaces(backend, planes.science.size, ReaderOf(backend, planes), places, options);
}

Census MeasurePlaces(Backend& backend, Size size, const TileReader& read, std::span<const Point> places,
                     const Options& options, int side) {
  const std::vector<Tile> tiles = TilesOf(size, side, options);
  std::vector<std::vector<std::size_t>> indices(tiles.size());
  std::vector<Census> parts = DoTiles(
      tiles, read, options, [&](std::size_t tile, const Planes& planes, const Options& settled, auto& lent) {
        const Point origin = tiles[tile].origin();
        std::vector<Point> within;
        indices[tile].clear();
        for (std::size_t k = 0; k < places.size(); ++k) {
          if (LiesIn(tiles[tile].region, places[k], 0))
            indices[tile].push_back(k), within.push_back({places[k].x - origin.x, places[k].y - origin.y});
        }
        return MeasureTile(backend, planes, within, settled, lent);
      });
  Census whole = JoinScales(parts);
  whole.sources.resize(places.size(), {.flags = source_flag::kIncomplete});
  for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
    for (std::size_t k = 0; k < parts[tile].sources.size(); ++k) {
      const std::size_t index = indices[tile][k];
      if (LiesIn(tiles[tile].own, places[index], 0)) whole.sources[index] = parts[tile].sources[k];
    }
  }
  for (std::size_t k = 0; k < places.size(); ++k) whole.sources[k].position = places[k];
  return whole;
}

}  // namespace nightjar::census
