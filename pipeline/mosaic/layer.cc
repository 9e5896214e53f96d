#include "pipeline/mosaic/layer.h"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/geometry/local_affine.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/interpolation.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/stacking/accumulator.h"

namespace nightjar::mosaic {
namespace {

// The sky is consulted at every so many pixels. Between them, even a strong distortion is straight to a
// thousandth of a pixel.
constexpr int kNodeStep = 16;

Point Between(Point a, Point b, double share) {
  return {a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
}

}  // namespace

Layer::Layer(const Piece& piece, const Wcs& grid) : piece_(&piece), grid_(grid) {
  constexpr double kMostSlip = 0.01;  // pixels
  const Rect own = piece.file.bounds();
  const auto to_grid = [this](Point pixel) { return ToGrid(pixel); };
  const Point first = ToGrid({0, 0}), shift{std::round(first.x), std::round(first.y)};
  resampled_ = false;
  for (const double u : {0.0, 0.5, 1.0}) {
    for (const double v : {0.0, 0.5, 1.0}) {
      const Point pixel{u * (own.width - 1), v * (own.height - 1)};
      resampled_ =
          resampled_ || !(Distance(ToGrid(pixel), {pixel.x + shift.x, pixel.y + shift.y}) < kMostSlip);
    }
  }
  zoom_ = resampled_ ? std::sqrt(std::abs(AffineNear(to_grid, MiddleOf(own), 10).determinant())) : 1;
  bounds_ = MappedBounds(own, to_grid);
}

// NaN far outside the piece, where its distortion has no inverse.
Point Layer::FromGrid(Point at) const {
  return piece_->plate->ToPixel(grid_.ToSky(at));
}

absl::Status Layer::Resample(Rect block, int colour, Rect region, Product& tile) const {
  const Rect own = piece_->file.bounds(), near = Grown(own, 4 * kNodeStep);
  const Image<Point> nodes(block.width / kNodeStep + 2, block.height / kNodeStep + 2);
  Rect window;
  for (int j = 0; j < nodes.height; ++j) {
    for (int i = 0; i < nodes.width; ++i) {
      const Point pixel = nodes(i, j) =
          FromGrid({block.x + 1.0 * i * kNodeStep, block.y + 1.0 * j * kNodeStep});
      if (Holds(near, pixel.x, pixel.y))
        window = Union(window,
                       {static_cast<int>(std::floor(pixel.x)), static_cast<int>(std::floor(pixel.y)), 1, 1});
    }
  }
  if (window.empty()) return absl::OkStatus();
  window = Grown(window, kInterpolationReach + 1);
  NIGHTJAR_ASSIGN_OR_RETURN(const Product source, piece_->file.Read(window, colour, piece_->unit_noise));
  const auto area = static_cast<float>(1 / (zoom_ * zoom_));
  tbb::parallel_for(0, block.height, [&](int y) {
    const int j = y / kNodeStep, row = block.y - region.y + y;
    const double up = static_cast<double>(y % kNodeStep) / kNodeStep;
    for (int x = 0; x < block.width; ++x) {
      const int i = x / kNodeStep, column = block.x - region.x + x;
      const Point at = Between(Between(nodes(i, j), nodes(i, j + 1), up),
                               Between(nodes(i + 1, j), nodes(i + 1, j + 1), up),
                               static_cast<double>(x % kNodeStep) / kNodeStep);
      const InterpolatedPixel pixel = Interpolate(source, {at.x - window.x, at.y - window.y});
      tile.science(column, row) = area * pixel.science,
                           tile.variance(column, row) = area * area * pixel.variance;
      tile.flags(column, row) = pixel.flags;
      // A weight is of the noise over many pixels, which the finer ones share.
      tile.weight(column, row) = pixel.weight / area;
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Product> Layer::Read(Rect region, int colour) const {
  constexpr int kBlockSide = 512;
  if (!resampled_) {
    return piece_->file.Read({region.x - bounds_.x, region.y - bounds_.y, region.width, region.height},
                             colour, piece_->unit_noise);
  }
  Product tile = BlankTile(region.width, region.height);
  for (const Rect block : TilesOf(Intersection(bounds_, region), kBlockSide))
    NIGHTJAR_RETURN_IF_ERROR(Resample(block, colour, region, tile));
  return tile;
}

Wcs ChooseGrid(std::span<const Piece> pieces) {
  constexpr double kMostCoarsening = 1.2;
  constexpr std::size_t kMostCandidates = 32;
  std::vector<Grid> outlines;
  double finest = INFINITY;
  for (const Piece& piece : pieces)
    outlines.push_back(piece.outline()), finest = std::min(finest, PixelScaleOf(piece.plate->wcs));
  Wcs best = GridAround(outlines, finest);
  const SkyPosition middle = best.tangent_point;
  std::ptrdiff_t most = 0;
  for (std::size_t k = 0; k < pieces.size(); k += 1 + pieces.size() / kMostCandidates) {
    const Wcs& own = outlines[k].wcs;
    if (PixelScaleOf(own) > kMostCoarsening * finest) continue;
    const std::ptrdiff_t count =
        std::ranges::count_if(pieces, [&](const Piece& piece) { return !Layer(piece, own).resampled(); });
    // Within a degree, the plane stretches the sky by no more than 0.05%.
    const bool central = SeparationInDegrees(own.tangent_point, middle) < 1;
    if (count > most && (central || count > 1)) most = count, best = own;
  }
  return best;
}

std::vector<std::size_t> LayersIn(std::span<const Layer> layers, Rect region) {
  std::vector<std::size_t> inside;
  for (std::size_t k = 0; k < layers.size(); ++k) {
    if (Intersection(layers[k].bounds(), region).empty()) {
      layers[k].piece().file.Release();
    } else {
      inside.push_back(k);
    }
  }
  return inside;
}

}  // namespace nightjar::mosaic
