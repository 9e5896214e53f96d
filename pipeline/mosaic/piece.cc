#include "pipeline/mosaic/piece.h"

#include <algorithm>
#include <filesystem>

#include "pipeline/astrometry/image_stars.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/mosaic/keywords.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/statistics/fitting.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::mosaic {
namespace {

// The noise that a pixel of weight 1 would have. It spoils the tile's weights.
double NoiseAtUnitWeight(Backend& backend, const Product& tile, double sky) {
  const std::span<float> scaled = tile.weight.pixels();
  std::ranges::transform(tile.science.pixels(), scaled, scaled.begin(), [sky](float value, float weight) {
    return static_cast<float>(value - sky) * std::sqrt(weight);
  });
  return MeasureLevel(backend, backend.Table(scaled.data(), {tile.weight.width, tile.weight.height})).spread;
}

}  // namespace

absl::StatusOr<Piece> OpenPiece(const std::string& path) {
  NIGHTJAR_ASSIGN_OR_RETURN(const StackFile file, StackFile::Open(path));
  return PieceOf(file);
}

Piece PieceOf(const StackFile& file) {
  const Header& header = file.header();
  const auto text = [&](std::string_view keyword) { return header.Text(keyword).value_or(""); };
  Piece piece{file, ToUtf8(std::filesystem::path(file.path()).filename().string()) + file.suffix(),
              text("OBJECT"), text("FILTER"), text("DETECTOR")};
  if (!file.sky().wcs) return piece;
  piece.plate = {*file.sky().wcs, file.sky().distortion};
  if (header.Has("WCSSTARS")) piece.placed_by = PlacedBy::kSolution, piece.claimed = ReadClaim(header);
  if (text(kGridKeyword) == kGridByNeighbours) piece.placed_by = PlacedBy::kNeighbours, piece.claimed.reset();
  return piece;
}

absl::Status Examine(Backend& backend, Piece& piece) {
  const Rect bounds = piece.file.bounds();
  const int longest = std::max(bounds.width, bounds.height);
  const int side = DivideUp(longest, DivideUp(longest, kTileSide));  // so that none is a sliver
  const double shot_variance = std::fmax(1 / piece.file.header().Number("GAIN").value_or(INFINITY), 0);
  std::vector<Star> all;
  std::vector<double> noises, unit_noises, widths;
  piece.stars = {};
  for (const Rect tile : TilesOf(bounds, side)) {
    NIGHTJAR_ASSIGN_OR_RETURN(const Product pixels, piece.file.Read(tile, piece.file.colours() / 2, 1));
    const Size size{tile.width, tile.height};
    const Plane<float> science = backend.Table(pixels.science.storage.get(), size);
    const Plane<Flags> flags = backend.Table(pixels.flags.storage.get(), size);
    const Level sky = MeasureLevel(backend, science);
    noises.push_back(sky.spread);
    unit_noises.push_back(piece.file.has_foreign_weights() ? NoiseAtUnitWeight(backend, pixels, sky.mean)
                                                           : sky.spread);
    const StarList found = astrometry::FindStarsOverSky(backend, science, flags,
                                                        std::isfinite(shot_variance) ? shot_variance : 0);
    widths.push_back(found.fwhm);
    if (found.stars.size() >= piece.stars.stars.size()) piece.stars = found;  // for what it says of them all
    for (Star star : found.stars) star.position.x += tile.x, star.position.y += tile.y, all.push_back(star);
  }
  piece.file.Release();
  std::ranges::stable_sort(all, std::greater(), &Star::flux);
  piece.stars.count = static_cast<int>(all.size()), piece.stars.stars = std::move(all);
  piece.stars.fwhm = Median(widths), piece.noise = Median(noises), piece.unit_noise = Median(unit_noises);
  if (std::isnan(piece.noise)) return BadInput("{}: it has no pixels with a value", piece.name);
  // The weight of a model without noise is arbitrary.
  if (piece.noise == 0) piece.noise = 1;
  if (!(piece.unit_noise > 0)) piece.unit_noise = 1;
  constexpr double kLeastNoise = 1e-18;  // whose square and its inverse fit a float, with room for sums
  if (piece.noise < kLeastNoise || piece.noise > 1 / kLeastNoise) {
    return BadInput(
        "{}: in its units the noise is {:.1g}, whose variance does not fit a float: scale its pixels",
        piece.name, piece.noise);
  }
  return absl::OkStatus();
}

}  // namespace nightjar::mosaic
