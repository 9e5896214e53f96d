// Plate solving, from a list of stars.
#include "pipeline/astrometry/solver.h"
#include "pipeline/base/status.h"
#include "pipeline/catalog/catalog.h"
#include "tests/astrometry/sky.h"
#include "tests/bench/device/bench.h"

namespace nightjar::bench {

// 1,600 stars are the most that are listed for solving. The hint is off by a third of the field, and by 3%.
void MeasureSolving(Bench& bench) {
  if (!bench.Wants("solve_hinted")) return;
  const astrometry::TestCamera camera{.centre = {40, 50}, .angle = 70, .barrel = 0.005, .size = bench.size()};
  const double width = camera.size.width * camera.scale / 3600;
  const std::vector<CatalogStar> stars = astrometry::RandomStars(camera.centre, 3 * width, 49'000, 1);
  const StarCatalog catalog("stars", {"G"}, stars);
  const astrometry::Field field = camera.Observe(stars);
  const astrometry::Hint hint{{{40, 50 + width / 3}}, 1.03 * camera.scale};
  absl::StatusOr<astrometry::Solution> solved;
  bench.Measure({"solve_hinted", 0, false, nullptr, [&] { solved = astrometry::Solve(catalog, field, hint); },
                 [&] {
                   return solved.ok() ? Compare("the worst error", camera.WorstError(*solved), 0, 0.03)
                                      : MessageOf(solved.status());
                 }});
}

}  // namespace nightjar::bench
