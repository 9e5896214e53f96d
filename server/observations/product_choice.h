#pragma once

#include <algorithm>
#include <string>

#include "pipeline/engine/kind.h"
#include "server/views/views.h"

namespace nightjar {

// Whether a request that says neither live nor finished gets the finished product. One that is made only on
// request, and that finishing was not asked for, comes from the live stack.
inline bool GivesFinished(const ObservationView& observation, const std::string& product) {
  if (observation.state != ObservationState::kFinished) return false;
  if (!observation.kind || std::ranges::count(observation.products, product) > 0) return true;
  const absl::StatusOr<ProductType> type = observation.kind->FindProduct(product);
  return !type.ok() || !type->wanted;
}

}  // namespace nightjar
