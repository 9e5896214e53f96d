// Which stars the two images are matched by, and what those say before any fit.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/difference/template.h"
#include "pipeline/kernels/subtraction.h"

namespace nightjar::difference {

struct MatchingStars {
  std::vector<PointSource> steady;  // for the kernel: the brightest first, and galaxies if stars are few
  std::vector<PointSource> points;  // for tonight's PSF, each with the flux of its core
  double science_sigma = NAN, template_sigma = NAN;  // px, of the Gaussians that fit the points best
  double flux_scale = NAN;                           // roughly: ADU/s for one of the template's units
  FieldBox box{};
};

// `noise` is that of one of tonight's empty pixels. An error says, for the user, that there are too few.
absl::StatusOr<MatchingStars> ChooseStars(const std::vector<StarPair>& pairs, double noise, Size size);

}  // namespace nightjar::difference
