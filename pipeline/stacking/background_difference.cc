#include "pipeline/stacking/background_difference.h"

#include <algorithm>

#include "pipeline/sky/mesh.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {
namespace {

// Gives each cell the least, or the greatest, of the defined ones among 3 x 3.
Image<float> ExtremeNearby(const Image<float>& cells, bool greatest) {
  Image<float> extremes(cells.width, cells.height);
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      float extreme = kNan;
      for (int k = 0; k < 9; ++k) {
        const float value = cells(Mirror(x + k % 3 - 1, cells.width), Mirror(y + k / 3 - 1, cells.height));
        extreme = greatest ? std::fmax(extreme, value) : std::fmin(extreme, value);
      }
      extremes(x, y) = extreme;
    }
  }
  return extremes;
}

}  // namespace

Plane<float> BackgroundDifference(Backend& backend, const Plane<float>& science,
                                  const Plane<float>& expected) {
  constexpr int kCellWidth = 16;  // pixels
  const auto shortfall = backend.New<float>(science.size);
  backend.Run(AddScaled{expected, 1, science, -1, 0, shortfall});
  const Image<CellLevel> cells =
      StartMeasuringCells(backend, shortfall, GridOf(science.size, kCellWidth)).Get();
  Image<float> mesh(cells.width, cells.height);
  for (std::size_t k = 0; k < cells.size(); ++k) mesh.pixels()[k] = cells.pixels()[k].mean;
  // A closing fills the furrow of a trail up to two cells wide, and keeps slopes and steps.
  mesh = ExtremeNearby(ExtremeNearby(mesh, true), false);
  const double typical = LevelOf(cells).mean;
  for (float& level : mesh.pixels()) level = Or(level, Or(static_cast<float>(typical), 0.f));
  auto difference = backend.Zeros<float>(science.size);
  SubtractMeshFrom(backend, mesh, difference);
  return difference;
}

}  // namespace nightjar
