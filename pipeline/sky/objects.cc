#include "pipeline/sky/objects.h"

#include <algorithm>

#include "pipeline/sky/regions.h"
#include "pipeline/sky/user_mask.h"
#include "pipeline/statistics/fitting.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {
namespace {

// Divides every stack's size.
constexpr int kObjectCell = 16;

template <bool kMaximum>
Plane<float> Filtered(Backend& backend, const Plane<float>& image, int step) {
  auto out = backend.New<float>(image.size);
  backend.Run(Filter<kMaximum>{image, step, out});
  return out;
}

// Each pass triples the width that the window has reached.
Plane<float> SlidingMaximum(Backend& backend, Plane<float> image, int radius) {
  for (int reached = 0; reached < radius;) {
    const int step = std::min(2 * reached + 1, radius - reached);
    image = Filtered<true>(backend, image, step);
    reached += step;
  }
  return image;
}

// Clipping within the cells and a median across them leave only what is much wider than a star.
Image<double> ExtendedLight(const Image<CellLevel>& cells) {
  std::vector<float> means(cells.size());
  std::ranges::transform(cells.pixels(), means.begin(), &CellLevel::mean);
  const In<float> levels{means.data(), cells.width, cells.height};
  Image<double> light(cells.width, cells.height);
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      float near[9];
      Around::Mirrored(x, y, 1, levels.size()).Gather(levels, near);
      light(x, y) = IsDefined(near[4]) ? MiddleOf(near).median() : kNan;
    }
  }
  return light;
}

// The coarse map's light above the sky, scaled down where the stack is shallow.
Image<double> Excess(const Image<double>& light, const Image<CellLevel>& cells, double typical_noise) {
  const double level = Median({light.pixels().begin(), light.pixels().end()});
  Image<double> excess(light.width, light.height);
  for (std::size_t k = 0; k < light.size(); ++k) {
    excess.pixels()[k] =
        (light.pixels()[k] - level) / std::fmin(std::fmax(cells.pixels()[k].noise / typical_noise, 1.0), 3.0);
  }
  return excess;
}

// Wings far below one pixel's noise still bias the sky, so they are sought in coarse cells.
LargestObject FindExtended(const Image<double>& light, const Image<double>& excess, double threshold,
                           const Image<float>& mask) {
  const Image<std::uint8_t> raised(light.width, light.height);
  for (std::size_t k = 0; k < raised.size(); ++k) raised.pixels()[k] = excess.pixels()[k] > threshold ? 1 : 0;
  LargestObject largest;
  for (const Region& region : FindRegions(raised)) {
    if (region.size() < 4 || IsAtEdge(BrightestOf(region, light), 3, light)) continue;
    const double radius = RadiusOf(region);
    double flux = 0;
    for (const CellIndex cell : Grown(region, std::min(0.4 * radius, 12.0), mask.width, mask.height)) {
      mask(cell.x, cell.y) = 1;
      if (!std::isnan(light(cell.x, cell.y))) flux += kObjectCell * kObjectCell * light(cell.x, cell.y);
    }
    if (kObjectCell * radius > largest.radius) largest = {kObjectCell * radius, flux};
  }
  return largest;
}

LargestObject MarkUsersRegions(const NumberLists& regions, Point origin, const Image<double>& light,
                               const Image<float>& mask) {
  Region marked;
  double flux = 0;
  for (int y = 0; y < mask.height; ++y) {
    for (int x = 0; x < mask.width; ++x) {
      if (!IsMasked(regions, {origin.x + (x + 0.5) * kObjectCell, origin.y + (y + 0.5) * kObjectCell}))
        continue;
      mask(x, y) = 1;
      marked.push_back({x, y});
      if (!std::isnan(light(x, y))) flux += kObjectCell * kObjectCell * light(x, y);
    }
  }
  return {kObjectCell * RadiusOf(marked), flux};
}

}  // namespace

Plane<float> Smoothed(Backend& backend, const Plane<float>& image, int step) {
  return Filtered<false>(backend, image, step);
}

LargestObject MarkObjectsIn(Backend& backend, const Recipe& recipe, const Plane<float>& model,
                            Plane<float> significance) {
  return MarkObjectsIn(backend, recipe, model, std::move(significance), {});
}

LargestObject MarkObjectsIn(Backend& backend, const Recipe& recipe, const Plane<float>& model,
                            Plane<float> significance, Point origin) {
  const StepScope step(backend, Step::kSky);
  const Size grid{model.size.width / kObjectCell, model.size.height / kObjectCell};
  Pending<CellLevel> cells = StartMeasuringCells(backend, model, grid);
  Pending<CellLevel> sharp_cells = StartMeasuringLevel(backend, significance);
  significance = Smoothed(backend, Smoothed(backend, significance, 1), 2);
  Pending<CellLevel> smooth_cells = StartMeasuringLevel(backend, significance);
  significance = SlidingMaximum(backend, significance, recipe.mask_growth);

  const double noise = MedianOf(cells.Get(), &CellLevel::noise);
  const Image<double> light = ExtendedLight(cells.Get()), excess = Excess(light, cells.Get(), noise);
  // Objects only add light, so the dark side tells both the noise and how wrong the sky is at its worst.
  // What is no brighter than that may be sky too, and masking it would make it grow from pass to pass.
  const std::vector<double> all(excess.pixels().begin(), excess.pixels().end());
  const double noise_limit = -recipe.mask_sigma * Quantile(all, 0.16), sky_error = -Quantile(all, 0.005);
  const Image<float> extended(grid.width, grid.height);
  LargestObject largest = FindExtended(light, excess, std::max(noise_limit, sky_error), extended);
  if (!recipe.sky_mask.empty()) {
    const LargestObject given = MarkUsersRegions(recipe.sky_mask, origin, light, extended);
    if (given.radius > largest.radius) largest = given;
  }
  const Level smooth = LevelOf(smooth_cells.Get());
  const double sky_error_in_sigmas =
      std::max(sky_error - noise_limit, 0.0) * MedianOf(sharp_cells.Get(), &CellLevel::noise) / noise;
  backend.Run(MarkObjects{
      significance, static_cast<float>(smooth.mean + recipe.mask_sigma * smooth.spread + sky_error_in_sigmas),
      backend.Table(extended.pixels().data(), grid), kObjectCell, model});
  return largest;
}

}  // namespace nightjar
