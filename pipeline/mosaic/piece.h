// One stack of a mosaic, and where it is on the sky.
#pragma once

#include <optional>
#include <string>

#include "pipeline/astrometry/solution.h"
#include "pipeline/geometry/grid.h"
#include "pipeline/mosaic/stack_file.h"

namespace nightjar::mosaic {

enum class PlacedBy : std::uint8_t {
  kHeader,           // by a WCS for which nothing vouches
  kCorrectedHeader,  // by that, corrected as its neighbours' headers had to be
  kNeighbours,       // by the stars that it shares with them
  kSolution,         // by a catalogue
};

struct Piece {
  StackFile file;
  std::string name;  // for messages
  std::string target, filter, detector;

  std::optional<astrometry::Solution> plate;  // only its WCS and distortion
  PlacedBy placed_by = PlacedBy::kHeader;
  std::optional<Wcs> claimed;  // by the frames' headers, of a stack that was solved on a grid

  // From Examine.
  StarList stars;
  double noise = NAN;       // of one pixel
  double unit_noise = NAN;  // as StackFile::Read takes it

  // Without the distortion. It must have a plate.
  Grid outline() const { return {plate->wcs, file.bounds()}; }
};

Piece PieceOf(const StackFile& file);
// Of the file's first image.
absl::StatusOr<Piece> OpenPiece(const std::string& path);

// Finds its stars and its noise, a tile at a time. It throws what a back end throws.
absl::Status Examine(Backend& backend, Piece& piece);

}  // namespace nightjar::mosaic
