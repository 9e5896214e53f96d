// How often two frames of different fields would agree as well as a match does.
#pragma once

#include "pipeline/registration/reference.h"

namespace nightjar {

// Whether fewer than one pair of unrelated frames in 10,000 would have so many of the subject's first stars
// fall so near to the reference's. `free_stars` match by construction, in each of the `trials`.
bool IsBeyondChance(const StarReference& reference, const StarList& subject, const Affine& transform,
                    int free_stars, double trials);

// One or two stars make no pattern, and only their likeness can speak for a match: their widths, their
// fluxes, and the distance between two. With `expected`, a header has foretold the place, and the
// transparency may be anything.
bool AreSameFewStars(const StarReference& reference, const StarList& subject, const Affine& transform,
                     bool expected);

}  // namespace nightjar
