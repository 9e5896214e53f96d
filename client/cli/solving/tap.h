// A cone of stars from a service of the Table Access Protocol (IVOA TAP 1.0 and 1.1), by synchronous queries.
#pragma once

#include "pipeline/catalog/tables/star_rows.h"

namespace nightjar::cli {

struct TapCone {
  std::string service;  // its address, as http://host/tap
  std::string table;
  SkyPosition centre;
  double radius = 0;  // degrees
  std::string band;   // as for ChooseStarColumns
  double faintest = 50;
};

// Goes on where the service's limit of rows cut an answer short, and may then give a star twice.
absl::StatusOr<TableSummary> FetchCone(const TapCone& cone, const StarSink& sink);

}  // namespace nightjar::cli
