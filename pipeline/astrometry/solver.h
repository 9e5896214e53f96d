// Plate solving: where an image's stars are in a catalogue, at any rotation and parity. Any thread may call
// these, and they give the same result every time. NotFound says why a field did not solve.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "pipeline/astrometry/solution.h"

namespace nightjar {
class StarCatalog;
}

namespace nightjar::astrometry {

inline constexpr std::size_t kLeastStars = 6;

struct SolveOptions {
  int max_order = 5;  // of the distortion; 1 for none
  // Without it a search in vain is about ten times as short, and a hard field may be missed.
  bool thorough = true;
};

// Looks near the hint first, and then in the whole catalogue.
absl::StatusOr<Solution> Solve(const StarCatalog& catalog, const Field& field, const Hint& hint,
                               const SolveOptions& options = {});

// Without a search, where `expected` is right to a few pixels.
absl::StatusOr<Solution> SolveAsExpected(const StarCatalog& catalog, const Field& field,
                                         const std::function<SkyPosition(Point)>& expected,
                                         const SolveOptions& options = {});

}  // namespace nightjar::astrometry
