// Distortion given as two images of offsets, as drizzle takes it and as Keck publishes NIRC2's.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/base/image.h"
#include "pipeline/recipe/distortion.h"

namespace nightjar {

struct FittedTables {
  DistortionCoefficients coefficients;
  int width = 0, height = 0;
  double misfit = 0;  // pixels, at the worst
};

// Each FITS file holds, for each pixel, what to add to its x or its y to undistort it.
absl::StatusOr<FittedTables> FitDistortionTables(SharedBytes x_file, SharedBytes y_file);

// Warnings for a trimmed frame of this size, whose distortion the recipe took from tables.
std::vector<std::string> DistortionTableDoubts(const Recipe& recipe, int width, int height);

}  // namespace nightjar
