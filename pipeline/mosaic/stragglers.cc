#include "pipeline/mosaic/stragglers.h"

#include <algorithm>

#include "pipeline/geometry/polynomial_fit.h"
#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/keywords.h"
#include "pipeline/mosaic/layer.h"

namespace nightjar::mosaic {
namespace {

bool IsOnOwnPixels(const Piece& piece) {
  return !piece.file.header().Has(kGridKeyword);
}

}  // namespace

bool HasStragglers(std::span<const Piece> pieces) {
  return std::ranges::count(pieces, PlacedBy::kSolution, &Piece::placed_by) > 0 &&
         std::ranges::any_of(pieces, IsOnOwnPixels);
}

std::map<std::size_t, GridRequest> RequestsForStragglers(std::span<const Piece> pieces) {
  std::map<std::size_t, GridRequest> requests;
  if (pieces.size() < 2) return requests;
  const Wcs grid = ChooseGrid(pieces);
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    const Layer layer(pieces[k], grid);
    // Finishing would refuse pixels of another size.
    if (!IsOnOwnPixels(pieces[k]) || !layer.resampled() || pieces[k].placed_by == PlacedBy::kHeader ||
        !(std::abs(std::log(layer.zoom())) < kMostLogZoom))
      continue;
    const Rect own = pieces[k].file.bounds();
    requests[k] = {
        {grid},
        FitDistortion([&](Point pixel) { return layer.ToGrid(pixel); }, own.width, own.height).distortion};
  }
  return requests;
}

}  // namespace nightjar::mosaic
