// The source table of a stack, from its planes on the device to the table's columns.
#include "pipeline/census/table.h"
#include "pipeline/geometry/point_grid.h"
#include "pipeline/products/writer.h"
#include "pipeline/statistics/fitting.h"
#include "tests/bench/device/bench.h"
#include "tests/engine/starry_image.h"

namespace nightjar::bench {

absl::Status MeasureSourceTable(Bench& bench, const std::string& save_as) {
  if (!bench.Wants("source_table")) return absl::OkStatus();
  const Size size = bench.size();
  starry::Sky sky{.width = size.width, .height = size.height, .resampled = true};
  sky.spots = starry::Scatter(sky, static_cast<int>(5000 * size.area() / 2048 / 2048), 50, 20000, 0);
  Product image = starry::Expose(sky);
  image.wcs = Wcs{{150, 2}, {-1e-4, 0, 0, 0, 1e-4, 0}};
  image.Set({"MAGZERO", 25.0, ""});
  const census::Planes planes = census::Upload(bench.backend(), image);
  census::Census found;
  TableExtension table;
  const auto run = [&] {
    table = census::SourceTable(found = census::TakeCensus(bench.backend(), planes), image);
  };
  const auto check = [&] {
    PointGrid places({0, 0, size.width, size.height}, sky.spots.size());
    for (std::size_t k = 0; k < sky.spots.size(); ++k) places.Add(sky.spots[k].position, k);
    std::vector<double> ratios;
    for (const census::Source& source : found.sources) {
      places.ForEachNear(source.position, 1, [&](std::size_t k, double) {
        ratios.push_back(source.flux.value / sky.spots[k].flux);
      });
    }
    const auto stars = static_cast<double>(sky.spots.size());
    return Compare("the rows", static_cast<double>(table.columns.front().size()), stars, 0.05 * stars) +
           Compare("the flux", Median(ratios), 1, 0.01);
  };
  bench.Measure({.name = "source_table", .bytes_per_pixel = 10, .run = run, .check = check});
  return save_as.empty() ? absl::OkStatus() : WriteImage(save_as, AsRawImage(image.science));
}

}  // namespace nightjar::bench
