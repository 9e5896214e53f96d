// Tonight's image less a template, and the significance of a point source at each pixel of that.
#pragma once

#include <string>
#include <vector>

#include "pipeline/base/gaussian.h"
#include "pipeline/difference/template.h"
#include "pipeline/recipe/recipe.h"

namespace nightjar::difference {

// How the two images were matched.
struct Match {
  bool blurred_science = false;  // tonight's image was the sharper one
  int stars = 0;                 // that the kernel rests on
  int order = 0;                 // of its variation over the field
  double flux_scale = NAN;       // ADU/s for a unit of the aligned template, in the middle of the stars
  double sigma = NAN;            // px, of the Gaussian that best fits a star in the difference
  double core_share = NAN;       // of a star's flux, in that Gaussian
  double flux_scatter = 0;       // the share of a steady source's light that stays, beyond the noise
  double shape_scatter = 0;      // the share that stays at a star's peak besides, by errors of its shape
  double position_scatter = 0;   // px on each axis, likewise
  double depth = NAN;            // ADU/s of a point source seen at 5 sigma on empty sky

  double fwhm() const { return kFwhmPerSigma * sigma; }
};

struct MatchedFilter;

// The planes are on tonight's pixels and in its units. They are NaN where either image is unknown.
struct Subtraction {
  Science science;
  AlignedTemplate reference;
  Plane<float> matched;     // the template, at the difference's seeing
  Plane<float> difference;  // at the seeing of the blunter image
  Plane<float> score;       // sigmas
  Match match;
  std::vector<std::string> warnings;

  // The difference through the filter, that plane's standard deviation, and `matched` through the filter.
  Plane<float> filtered, filtered_error, filtered_template;
  std::shared_ptr<const MatchedFilter> filter;
};

// An error says, for the user, why the images cannot be matched. Waits for the device.
absl::StatusOr<Subtraction> Subtract(Backend& backend, const Recipe& recipe, const Science& science,
                                     const AlignedTemplate& reference);

}  // namespace nightjar::difference
