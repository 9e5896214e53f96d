// One image of a file, as it is stored, for solving.
#pragma once

#include <optional>

#include "pipeline/astrometry/solution.h"
#include "pipeline/fits/file.h"

namespace nightjar::cli {

struct ImageToSolve {
  RawImage stored;
  Header header;      // with the primary's cards
  Image<float> grey;  // the mean of its planes, without a Bayer pattern
  astrometry::Hint hint;
  double year = NAN;
};

// Without `hdu`, the first that has pixels. Errors name the file.
absl::StatusOr<ImageToSolve> ReadImageToSolve(const std::string& path, std::optional<int> hdu);

}  // namespace nightjar::cli
