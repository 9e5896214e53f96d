// The zero point and the colour term, from the stars of an image that a catalogue lists.
#pragma once

#include "pipeline/astrometry/solution.h"
#include "pipeline/census/census.h"
#include "pipeline/results/results.h"

namespace nightjar {
class StarCatalog;
}

namespace nightjar::census {

struct Standard {
  Flux flux;  // total, ADU/s
  CatalogStar listed;
};

// Variable stars and false matches are left out. NaN for fewer than three stars.
ZeroPoint FitZeroPoint(std::span<const Standard> standards);

// Of an image of `size` that `solution` puts on the sky. That needs only its WCS, distortion and year.
ZeroPoint MeasureZeroPoint(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                           const Census& census);

}  // namespace nightjar::census
