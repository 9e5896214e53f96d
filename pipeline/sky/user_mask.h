// The regions that a recipe's sky.mask says are not sky.
#pragma once

#include "pipeline/geometry/transform.h"
#include "pipeline/recipe/recipe.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {

// `point` is in the first frame's pixels.
bool IsMasked(const NumberLists& regions, Point point);

// The cells of a frame, with no level in those of which the regions cover more than a corner.
Image<CellLevel> WithoutMasked(const Image<CellLevel>& cells, const NumberLists& regions, Size frame,
                               const Affine& to_first);

}  // namespace nightjar
