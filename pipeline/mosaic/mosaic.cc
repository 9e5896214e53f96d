#include "pipeline/mosaic/mosaic.h"

#include <algorithm>

#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"
#include "pipeline/census/table.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/mosaic/description.h"
#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/placing.h"
#include "pipeline/mosaic/tile_feed.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/products/tiled_writer.h"
#include "pipeline/stacking/accumulator.h"

namespace nightjar::mosaic {
namespace {

bool BelongTogether(const Piece& a, const Piece& b) {
  // Some cameras have gaps nearly as wide as their detectors.
  constexpr double kMostGap = 0.15, kMostGapInCamera = 1.5, kMostZoom = 2.5;
  if (a.filter != b.filter || a.file.colours() != b.file.colours()) return false;
  const bool one_camera = a.target == b.target && a.detector != b.detector;
  if (!a.plate || !b.plate) return one_camera;
  // A finder or a piggy-back lens would be blown up to the telescope's pixels.
  if (std::abs(std::log(PixelScaleOf(a.plate->wcs) / PixelScaleOf(b.plate->wcs))) > std::log(kMostZoom))
    return false;
  return GapBetween(a.outline(), b.outline()) < (one_camera ? kMostGapInCamera : kMostGap);
}

// Several visits to one field, or several cameras behind one telescope, are no mosaic.
bool ShowSeveralFields(std::span<const Piece> pieces) {
  return std::ranges::any_of(pieces.subspan(1), [&](const Piece& piece) {
    return !piece.plate || !pieces[0].plate || !AreOneField(pieces[0].outline(), piece.outline());
  });
}

absl::StatusOr<Rect> BoundsOf(std::span<const Layer> layers, const Wcs& grid) {
  constexpr double kMostDegrees = 60;
  Rect bounds;
  for (const Layer& layer : layers) {
    if (layer.bounds().empty() ||
        !(SeparationInDegrees(grid.tangent_point, MiddleOf(layer.piece().outline())) < kMostDegrees))
      return BadInput("{} lies over {} degrees from the middle, too far for one tangent plane",
                      layer.piece().name, kMostDegrees);
    bounds = Union(bounds, layer.bounds());
  }
  if (const std::size_t most = FitsLimits().max_side;
      static_cast<std::size_t>(std::max(bounds.width, bounds.height)) > most) {
    return BadInput(
        "the mosaic would be {} x {} pixels, over the limit of {} a side: are these stacks of one region?",
        bounds.width, bounds.height, most);
  }
  return bounds;
}

absl::Status CheckRoom(const std::filesystem::path& path, Rect bounds, int colours) {
  constexpr double kBytesInPixel = 3 * sizeof(float) + sizeof(Flags);
  std::error_code error;
  const std::filesystem::space_info room =
      std::filesystem::space(std::filesystem::absolute(path).parent_path(), error);
  if (error) return BadInput("{}: {}", path.string(), error.message());
  const double bytes = kBytesInPixel * colours * static_cast<double>(bounds.area()),
               free = static_cast<double>(room.available);
  if (bytes < free) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("{}: a mosaic of {} x {} pixels takes {:.1f} GB, and the disk has {:.1f} free",
                  path.string(), bounds.width, bounds.height, bytes / 1e9, free / 1e9));
}

class Thumbnail {
 public:
  explicit Thumbnail(Rect bounds)
      : bin_(DivideUp(std::max(bounds.width, bounds.height), kSide)),
        sums_(DivideUp(bounds.width, bin_), DivideUp(bounds.height, bin_)),
        counts_(sums_.width, sums_.height) {}

  void Add(const Image<float>& tile, int x, int y) {
    const int step = DivideUp(bin_, kMostAcross);
    for (int v = 0; v < tile.height; v += step) {
      for (int u = 0; u < tile.width; u += step) {
        if (std::isnan(tile(u, v))) continue;
        sums_((x + u) / bin_, (y + v) / bin_) += tile(u, v), ++counts_((x + u) / bin_, (y + v) / bin_);
      }
    }
  }

  Image<float> Finish() {
    for (std::size_t k = 0; k < sums_.size(); ++k) sums_.pixels()[k] /= counts_.pixels()[k];
    return sums_;
  }

 private:
  static constexpr int kSide = 1000, kMostAcross = 8;  // pixels of the picture; those looked at for one

  int bin_;
  Image<float> sums_, counts_;
};

absl::StatusOr<TableExtension> ListSources(Backend& backend, std::span<const Blend> blends, Rect bounds,
                                           const Product& described, const Progress& progress) {
  absl::Status failure;
  const auto feed = [&](std::span<const Blend> colours) {
    const auto read = [colours, bounds](Rect region) -> absl::StatusOr<Product> {
      region.x += bounds.x, region.y += bounds.y;
      return LayersIn(colours[0].layers, region).empty() ? Product() : ReadGrey(colours, region);
    };
    return TileFeed(backend, read, progress, failure);
  };
  const Size size{bounds.width, bounds.height};
  const census::Census grey =
      census::TakeCensus(backend, size, feed(blends), {.fwhm = TypicalFwhm(blends[0].layers)}, kTileSide);
  TableExtension table = census::SourceTable(grey, described);
  std::vector<Point> places(grey.sources.size());
  std::ranges::transform(grey.sources, places.begin(), &census::Source::position);
  for (std::size_t k = 0; blends.size() > 1 && k < blends.size(); ++k) {
    const census::Census own = census::MeasurePlaces(backend, size, feed(blends.subspan(k, 1)), places,
                                                     {.fwhm = grey.psf.fwhm}, kTileSide);
    census::AddBand({"RGB"[k]}, own, described, table);
  }
  NIGHTJAR_RETURN_IF_ERROR(failure);
  return table;
}

absl::StatusOr<Mosaic> GatherOnDevice(Backend& backend, std::span<const Piece> pieces,
                                      const std::filesystem::path& path, const GatherOptions& options) {
  const int colours = pieces[0].file.colours();
  const Wcs grid = ChooseGrid(pieces);
  std::vector<Layer> layers;
  for (const Piece& piece : pieces) layers.emplace_back(piece, grid);
  NIGHTJAR_ASSIGN_OR_RETURN(const Rect bounds, BoundsOf(layers, grid));
  NIGHTJAR_RETURN_IF_ERROR(CheckRoom(path, bounds, colours));
  std::vector<Blend> blends(colours);
  for (int colour = 0; colour < colours; ++colour) {
    NIGHTJAR_ASSIGN_OR_RETURN(blends[colour], MatchLayers(backend, layers, bounds, colour, options.progress));
  }

  const Blend& middle = blends[colours / 2];
  Mosaic mosaic{.bounds = {0, 0, bounds.width, bounds.height},
                .resampled = static_cast<int>(std::ranges::count_if(layers, &Layer::resampled)),
                .zero_point = middle.scales.zero_point,
                .scales = middle.scales.factors,
                .warnings = options.warnings};
  std::ranges::move(WarningsAbout(middle), std::back_inserter(mosaic.warnings));
  Product described = Describe(pieces, blends, mosaic.warnings);
  described.wcs = {grid.tangent_point, grid.to_plane.After(Affine::Shift(bounds.x, bounds.y))};

  TiledWriter writer(path, described, bounds.width, bounds.height, colours, options.write);
  Thumbnail thumbnail(bounds);
  for (const Rect tile : TilesOf(bounds)) {
    NIGHTJAR_RETURN_IF_ERROR(options.progress());
    for (const Blend& blend : blends) {
      NIGHTJAR_ASSIGN_OR_RETURN(const Product pixels, blend.Read(tile));
      writer.Write(pixels, tile.x - bounds.x, tile.y - bounds.y, blend.colour);
      thumbnail.Add(pixels.science, tile.x - bounds.x, tile.y - bounds.y);
    }
  }
  std::vector<Extension> extensions(1);
  NIGHTJAR_ASSIGN_OR_RETURN(extensions[0], ListSources(backend, blends, bounds, described, options.progress));
  mosaic.sources = static_cast<int>(std::get<TableExtension>(extensions[0]).columns.front().size());
  mosaic.preview = thumbnail.Finish();
  NIGHTJAR_RETURN_IF_ERROR(writer.Commit(std::move(extensions)));
  return mosaic;
}

}  // namespace

std::vector<std::vector<Piece>> GroupPieces(std::vector<Piece> pieces) {
  CorrectHeaders(pieces);
  std::vector<std::vector<Piece>> groups;
  const auto together = [&](std::size_t a, std::size_t b) { return BelongTogether(pieces[a], pieces[b]); };
  for (const std::vector<std::size_t>& members : LinkedGroups(pieces.size(), together)) {
    std::vector<Piece> group;
    for (const std::size_t k : members) group.push_back(std::move(pieces[k]));
    if (ShowSeveralFields(group)) groups.push_back(std::move(group));
  }
  return groups;
}

absl::StatusOr<std::vector<std::string>> Arrange(Backend& backend, std::vector<Piece>& pieces,
                                                 const Progress& progress) {
  std::vector<std::string> reasons;
  std::vector<Piece> examined;
  CorrectHeaders(pieces);
  for (Piece& piece : pieces) {
    NIGHTJAR_RETURN_IF_ERROR(progress());
    const absl::Status status =
        examined.empty() || examined[0].file.colours() == piece.file.colours()
            ? CatchingDeviceErrors([&] { return Examine(backend, piece); })
            : BadInput("{}: it has not as many colours as {}", piece.name, examined[0].name);
    if (absl::IsInternal(status) || absl::IsResourceExhausted(status)) return status;
    if (status.ok()) {
      examined.push_back(std::move(piece));
    } else {
      reasons.push_back(MessageOf(status));
    }
  }
  pieces = std::move(examined);
  std::ranges::move(PlaceByNeighbours(pieces), std::back_inserter(reasons));
  return reasons;
}

absl::StatusOr<Mosaic> Gather(Backend& backend, std::span<const Piece> pieces,
                              const std::filesystem::path& path, const GatherOptions& options) {
  if (pieces.empty()) return BadInput("a mosaic needs a stack");
  return CatchingDeviceErrors([&] { return GatherOnDevice(backend, pieces, path, options); });
}

}  // namespace nightjar::mosaic
