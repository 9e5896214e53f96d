// A solution as a product keeps it.
#pragma once

#include "pipeline/astrometry/solution.h"
#include "pipeline/products/product.h"
#include "pipeline/results/results.h"

namespace nightjar {
class StarCatalog;
}

namespace nightjar::astrometry {

// Of an image whose middle is the pixel `centre`.
SolvedField Summarise(const Solution& solution, Point centre);

// What the WCS rests on; not the WCS itself.
std::vector<Keyword> EvidenceKeywords(const StarCatalog& catalog, const Solution& solution);

// The table MATCHES: a row for each matched star, with what the image and the catalogue say of it.
TableExtension MatchesTable(const StarCatalog& catalog, const Solution& solution);

// Empty when there is nothing to doubt.
std::string DoubtAbout(const Solution& solution);

}  // namespace nightjar::astrometry
