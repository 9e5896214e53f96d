// A piece as it lies on the mosaic's grid.
#pragma once

#include <span>
#include <vector>

#include "pipeline/mosaic/piece.h"

namespace nightjar::mosaic {

class Layer {
 public:
  // The piece has a plate, and outlives this.
  Layer(const Piece& piece, const Wcs& grid);

  const Piece& piece() const { return *piece_; }
  Rect bounds() const { return bounds_; }  // empty when it lies on the far side of the sky
  // Otherwise its pixels are the grid's, shifted by whole ones.
  bool resampled() const { return resampled_; }
  double zoom() const { return zoom_; }  // the width of its pixels, in the grid's
  Point ToGrid(Point pixel) const { return grid_.ToPixel(piece_->plate->ToSky(pixel)); }

  // As StackFile::Read. Resampling keeps the flux of stars.
  absl::StatusOr<Product> Read(Rect region, int colour) const;

 private:
  absl::Status Resample(Rect block, int colour, Rect region, Product& tile) const;
  Point FromGrid(Point at) const;

  const Piece* piece_;
  Wcs grid_;
  Rect bounds_;
  bool resampled_;
  double zoom_;
};

// The pixels that most of the pieces lie on already, if they are fine enough for all; otherwise new ones.
Wcs ChooseGrid(std::span<const Piece> pieces);

// The indices of those that reach into `region`. The others let go of their pixels.
std::vector<std::size_t> LayersIn(std::span<const Layer> layers, Rect region);

}  // namespace nightjar::mosaic
