#include "pipeline/mosaic/samples.h"

#include <algorithm>
#include <map>

#include "pipeline/base/status.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/stacking/accumulator.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::mosaic {
namespace {

constexpr int kApertureMargin = 2 * kSkyCell;  // around a tile
constexpr double kRingRadii = 1.5;
// Resampled pixels share their noise, so a sum of them varies about twice as much as their variances say.
constexpr double kSharedNoise = 2;

struct ApertureStar {
  int x, y;
  std::vector<Sample> fluxes;
};

// The brightest of each layer's that lie in the tile and in another layer, each star once.
std::vector<ApertureStar> StarsInOverlaps(std::span<const Layer> layers, std::span<const std::size_t> inside,
                                          std::span<const std::vector<Point>> stars, Rect tile) {
  constexpr int kMostOfLayer = 400, kLeastApart = 6;
  std::vector<ApertureStar> chosen;
  for (const std::size_t k : inside) {
    int count = 0;
    for (const Point at : stars[k]) {
      const auto holds = [&](std::size_t other) {
        return other != k && Holds(layers[other].bounds(), at.x, at.y);
      };
      if (!Holds(tile, at.x, at.y) || std::ranges::none_of(inside, holds)) continue;
      if (++count > kMostOfLayer) break;
      const int x = static_cast<int>(std::lround(at.x)), y = static_cast<int>(std::lround(at.y));
      const auto same = [&](const ApertureStar& star) {
        return std::max(std::abs(star.x - x), std::abs(star.y - y)) < kLeastApart;
      };
      if (std::ranges::none_of(chosen, same)) chosen.push_back({x, y});
    }
  }
  return chosen;
}

// Wide enough that the layers' seeing hardly matters.
double ApertureFor(std::span<const Layer> layers, std::span<const std::size_t> inside) {
  double fwhm = 2;
  for (const std::size_t k : inside) fwhm = std::fmax(fwhm, layers[k].piece().stars.fwhm * layers[k].zoom());
  return std::min(4 * fwhm, (kApertureMargin - 2) / kRingRadii);
}

// The sky is the plain mean of a ring. Neighbours in either then add the same share to every layer's flux.
std::optional<Sample> FluxAt(const Product& pixels, int x, int y, double radius, std::size_t layer) {
  const int reach = static_cast<int>(kRingRadii * radius);
  if (!Holds(Grown({0, 0, pixels.science.width, pixels.science.height}, -reach), x, y)) return std::nullopt;
  struct {
    double light = 0, variance = 0, count = 0;
  } disc, ring;
  for (int v = -reach; v <= reach; ++v) {
    for (int u = -reach; u <= reach; ++u) {
      if (u * u + v * v > reach * reach) continue;
      if ((pixels.flags(x + u, y + v) & (flag::kNoData | flag::kSaturated)) != 0) return std::nullopt;
      auto& part = u * u + v * v <= radius * radius ? disc : ring;
      part.light += pixels.science(x + u, y + v), part.variance += pixels.variance(x + u, y + v),
          ++part.count;
    }
  }
  const double ratio = disc.count / ring.count;
  return Sample{layer, disc.light - ratio * ring.light,
                kSharedNoise * (disc.variance + ratio * ratio * ring.variance)};
}

double BlankShareOf(const Image<float>& image, int column, int row) {
  std::ptrdiff_t blank = 0;
  for (int y = row * kSkyCell; y < (row + 1) * kSkyCell; ++y)
    blank += std::ranges::count_if(std::span(&image(column * kSkyCell, y), kSkyCell),
                                   [](float value) { return std::isnan(value); });
  return static_cast<double>(blank) / (kSkyCell * kSkyCell);
}

// Where its light is uneven, a cell that is partly masked has another mean than the whole would. One that a
// stack's edge cuts is worse, since all the cells along that edge err the same way.
std::optional<Sample> LevelIn(const CellLevel& cell, double blank, double noise, std::size_t layer) {
  constexpr double kLeastShare = 0.3, kMaskedError = 0.5, kEdgeError = 6;
  const double share = cell.count / (kSkyCell * kSkyCell);
  if (!(share > kLeastShare) || !std::isfinite(cell.mean)) return std::nullopt;
  const double spread = std::max<double>(cell.spread, 0.1 * noise),
               uneven = std::fmax(spread * spread - cell.noise * cell.noise, 0);
  return Sample{layer, cell.mean,
                kSharedNoise * spread * spread / cell.count +
                    uneven * std::pow(kMaskedError * (1 - share) + kEdgeError * blank, 2)};
}

Image<CellLevel> CellsOf(Backend& backend, const Image<float>& image) {
  const Plane<float> plane = backend.Table(image.storage.get(), {image.width, image.height});
  return StartMeasuringCells(backend, plane, {image.width / kSkyCell, image.height / kSkyCell}).Get();
}

// Clipping takes out the cores of stars, and leaves the rings around them, which would raise the sky.
Image<CellLevel> CellsWithoutStars(Backend& backend, const Image<float>& image) {
  constexpr float kStarSigmas = 4;
  constexpr int kReach = 3;
  const Image<CellLevel> first = CellsOf(backend, image);
  const Image<float> masked(image.width, image.height);
  std::ranges::copy(image.pixels(), masked.pixels().begin());
  for (int y = kReach; y < image.height - kReach; ++y) {
    for (int x = kReach; x < image.width - kReach; ++x) {
      const CellLevel& cell = first(x / kSkyCell, y / kSkyCell);
      if (!(image(x, y) > cell.mean + kStarSigmas * cell.spread)) continue;
      for (int row = y - kReach; row <= y + kReach; ++row)
        std::fill_n(&masked(x - kReach, row), 2 * kReach + 1, kNan);
    }
  }
  return CellsOf(backend, masked);
}

// The part of a tile that a layer touches, in whole cells from the mosaic's first pixel.
Rect CellsTouched(Rect layer, Rect tile) {
  const Rect part = Intersection(layer, tile);
  const int x = tile.x + (part.x - tile.x) / kSkyCell * kSkyCell,
            y = tile.y + (part.y - tile.y) / kSkyCell * kSkyCell;
  return {x, y, DivideUp(part.right() - x, kSkyCell) * kSkyCell,
          DivideUp(part.top() - y, kSkyCell) * kSkyCell};
}

}  // namespace

absl::StatusOr<Samples> TakeSamples(Backend& backend, std::span<const Layer> layers, Rect bounds, int colour,
                                    const Progress& progress) {
  constexpr int kMarginCells = kApertureMargin / kSkyCell;
  std::vector<std::vector<Point>> stars(layers.size());
  for (std::size_t k = 0; k < layers.size(); ++k) {
    for (const Star& star : layers[k].piece().stars.stars)
      stars[k].push_back(layers[k].ToGrid(star.position));
  }
  Samples samples;
  for (const Rect tile : TilesOf(bounds)) {
    NIGHTJAR_RETURN_IF_ERROR(progress());
    const std::vector<std::size_t> inside = LayersIn(layers, tile);
    std::vector<ApertureStar> shared = StarsInOverlaps(layers, inside, stars, tile);
    const double radius = ApertureFor(layers, inside);
    std::map<std::pair<int, int>, std::vector<Sample>> levels;
    for (const std::size_t k : inside) {
      const Rect region = Grown(CellsTouched(layers[k].bounds(), tile), kApertureMargin);
      NIGHTJAR_ASSIGN_OR_RETURN(const Product pixels, layers[k].Read(region, colour));
      for (ApertureStar& star : shared) {
        if (const auto flux = FluxAt(pixels, star.x - region.x, star.y - region.y, radius, k))
          star.fluxes.push_back(*flux);
      }
      const Image<CellLevel> cells = CellsWithoutStars(backend, pixels.science);
      const double noise = layers[k].piece().noise / std::pow(layers[k].zoom(), 2);
      for (int j = kMarginCells; j < cells.height - kMarginCells; ++j) {
        for (int i = kMarginCells; i < cells.width - kMarginCells; ++i) {
          if (const auto level = LevelIn(cells(i, j), BlankShareOf(pixels.science, i, j), noise, k))
            levels[{(region.x - bounds.x) / kSkyCell + i, (region.y - bounds.y) / kSkyCell + j}].push_back(
                *level);
        }
      }
    }
    for (ApertureStar& star : shared) {
      if (star.fluxes.size() > 1) samples.stars.push_back(std::move(star.fluxes));
    }
    for (auto& [place, own] : levels) samples.cells.push_back({place.first, place.second, std::move(own)});
  }
  return samples;
}

}  // namespace nightjar::mosaic
