// The catalogue's stars about a field, where they were when it was taken.
#pragma once

#include "pipeline/astrometry/plate.h"
#include "pipeline/astrometry/solution.h"
#include "pipeline/catalog/catalog.h"

namespace nightjar::astrometry {

struct Reference {
  CatalogStar listed;
  UnitVector direction;
};

// The brightest first, as many as put about `in_frame` of them within the frame.
std::vector<Reference> ReferencesFor(const StarCatalog& catalog, const Field& field,
                                     const PlainCamera& camera, std::size_t in_frame);

}  // namespace nightjar::astrometry
