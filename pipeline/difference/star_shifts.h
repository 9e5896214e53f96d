// What the stars say of the error that two WCS leave between their images.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/sources/star_list.h"

namespace nightjar::difference {

// From a pixel of tonight's image to where the WCS put the same star of the template.
struct StarShifts {
  Affine rigid;
  // The rest is a polynomial over the box of the stars, which stays level well beyond that.
  Distortion rest;
  Point low, high;

  Point operator()(Point pixel) const;
};

// `theirs` are the template's stars where the WCS put them, within `size`. Gives nothing unless the two
// patterns match beyond chance.
std::optional<StarShifts> FitStarShifts(const StarList& ours, const StarList& theirs, Size size);

}  // namespace nightjar::difference
