// The background mesh, from the levels of its cells.
#pragma once

#include <vector>

#include "pipeline/backend/backend.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {

// Cells that are mostly masked are filled by Gaussian-process interpolation. With `find_objects`, so are
// those that stand above a smooth surface, for want of a mask.
Image<float> FitMesh(const Image<CellLevel>& cells, bool find_objects);

// A smooth surface through the levels of a grid's cells, some of which may be NaN.
RobustFit FitTrend(const std::vector<double>& levels, int width, int height);

// Interpolates the mesh to the image's pixels.
void SubtractMeshFrom(Backend& backend, const Image<float>& mesh, const Plane<float>& image);

}  // namespace nightjar
