// From a stack's planes on the device to its candidates, with their cut-outs, on the host.
#include <fmt/core.h>

#include "tests/bench/device/bench.h"
#include "tests/engine/sky_pair.h"

namespace nightjar::bench {
namespace {

// With `kept`, the template has been read and its stars found, as for every live stack but the first. It is
// resampled and matched anew in any case.
void MeasureDifference(Bench& bench, const std::string& name, double template_fwhm, bool kept) {
  if (!bench.Wants(name)) return;
  constexpr int kSpacing = 36;
  sky_pair::SkyPair sky(bench.size(), kSpacing);
  sky.before.seeing.fwhm = template_fwhm, sky.tonight.seeing.slope = 0.05;
  std::vector<Point> changes;
  for (int row = 1; row < bench.size().height / kSpacing - 1; row += 5) {
    for (int column = 1; column < bench.size().width / kSpacing - 1; column += 5)
      sky.tonight.sources.push_back({changes.emplace_back(sky.Empty(column, row)), 40});
  }
  sky.Draw();
  Backend& backend = bench.backend();
  const difference::Science science = sky.Science(backend);
  const std::shared_ptr<const RawFrame> raw = sky.Template();
  difference::Template reference(backend, raw);
  absl::StatusOr<sky_pair::Searched> found;
  const auto prepare = [&] {
    found = absl::UnknownError("not run");
    if (!kept) reference = {backend, raw};
  };
  const auto check = [&]() -> std::string {
    if (!found.ok()) return MessageOf(found.status());
    for (const Point change : changes) {
      if (!sky_pair::CandidateNear(found->believed, change, 1))
        return fmt::format("no candidate at {:.0f}, {:.0f}", change.x, change.y);
    }
    return Compare("the count of candidates", static_cast<double>(found->believed.size()),
                   static_cast<double>(changes.size()), 0);
  };
  bench.Measure({.name = name,
                 .bytes_per_pixel = 22,
                 .prepare = prepare,
                 .run = [&] { found = sky_pair::Search(backend, reference, science); },
                 .check = check});
}

}  // namespace

void MeasureDifferences(Bench& bench) {
  MeasureDifference(bench, "difference_sharp_template", 2.6, true);
  MeasureDifference(bench, "difference_blunt_template", 4.2, true);
  MeasureDifference(bench, "difference_new_template", 2.6, false);
}

}  // namespace nightjar::bench
