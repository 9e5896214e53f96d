// The filter that best shows a point source in a difference, and what comes out of it over the field.
#pragma once

#include <vector>

#include "pipeline/difference/kernel.h"

namespace nightjar::difference {

// The second derivatives of minus the logarithm of a peak, in px^-2.
struct Curvature {
  double xx = 0, xy = 0, yy = 0;
};

// The Gaussian through 3 x 3 values that lie `step` apart, about a positive peak.
struct PeakShape {
  Point offset;
  Curvature curvature;
};
PeakShape ShapeOfPeak(const std::array<double, 9>& values, int step);

struct FilterProblem {
  const Kernel& kernel;
  const Kernel& psf;  // tonight's, as the kernel that takes points to its stars
  bool blurred_science;
  double science_variance, template_variance;  // of the sky, as white noise and each in its own units
  double sigma;                                // as in Match
};

// The PSF over the spectrum of the difference's noise, which the kernel has coloured. That makes the score as
// good whichever image was blurred. One filter serves the whole field, since a width that is a tenth off
// loses under 1%.
struct MatchedFilter {
  Image<float> taps;
  Image<float> variance_taps;  // where the filtered noise comes from; they sum to 1

  // The filtered variance for a variance of 1 in each image, in its own units.
  FieldMap science_gain, template_gain;
  // The peak that 1 ADU/s gives, and its curvature.
  FieldMap response, xx, xy, yy;
  int step = 1;  // for ShapeOfPeak
  // By whole pixels of distance: the most of that peak that is left there or further out.
  std::vector<double> skirt;
  double core_share = NAN;  // as in Match

  double ResponseAt(Point place) const {
    return response.At(static_cast<float>(place.x), static_cast<float>(place.y));
  }
  Curvature CurvatureAt(Point place) const;
};

MatchedFilter DesignFilter(const FilterProblem& problem);

}  // namespace nightjar::difference
