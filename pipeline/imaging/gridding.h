// Finishing on a given grid. Frames are registered, and compared with each other, in their own coordinates as
// ever. Only the last drizzle goes to the grid, so they are still resampled once.
#pragma once

#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "pipeline/geometry/grid.h"
#include "pipeline/imaging/pass.h"
#include "pipeline/products/product.h"

namespace nightjar {

struct Gridding {
  Affine to_own;  // from the grid to the stack's own coordinates, exactly for its first frame
  double area =
      1;  // of the grid's pixel, in the stack's own: it scales the frames, so that stars keep their flux
  std::vector<Keyword> keywords;
  std::string warning;  // empty for none
};

// Moves the layout and the registration of each frame that it has admitted. An error changes nothing.
absl::StatusOr<Gridding> LayOnGrid(const GridRequest& request, const Recipe& recipe, Size size,
                                   std::span<SweptFrame> records, Layout& layout);

// The pixels of a solved stack, and the part of them that its frames would cover without distortion.
std::optional<Grid> OwnGrid(const Recipe& recipe, Size size, std::span<SweptFrame> records, Layout& layout);

}  // namespace nightjar
