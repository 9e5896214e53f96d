// The sky that each layer has left in it, as a plane.
//
// Where layers overlap, their difference shows the sky whatever light lies there. Elsewhere only the cells
// that look empty in the whole mosaic are taken for sky. So a galaxy that spans detectors keeps its light,
// and a detector that it fills gets back what its own sky subtraction took.
#pragma once

#include <span>
#include <vector>

#include "pipeline/mosaic/samples.h"

namespace nightjar::mosaic {

// In the mosaic's units.
struct SkyPlane {
  Point middle;  // of the layer, on the grid
  double level = 0;
  Point slope;

  double At(double x, double y) const { return level + slope.x * (x - middle.x) + slope.y * (y - middle.y); }
};

// `scales` are the layers' factors, and `bounds` those that the samples were taken in.
std::vector<SkyPlane> MatchSkies(std::span<const Layer> layers, std::span<const double> scales, Rect bounds,
                                 std::vector<SkyCell> cells);

// For layers that are to keep their sky: the least planes that take out what they differ by.
std::vector<SkyPlane> MatchDifferences(std::span<const Layer> layers, std::span<const double> scales,
                                       Rect bounds, std::vector<SkyCell> cells);

}  // namespace nightjar::mosaic
