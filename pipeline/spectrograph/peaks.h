// The emission lines in a spectrum. A line's centre is where the spectrum peaks once it is smoothed by a
// Gaussian, which needs no continuum and suits lines of any symmetric shape.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/spectrograph/bands.h"

namespace nightjar::spectrograph {

struct Peak {
  double p = 0, error = 0;
  double height = 0;  // above its surroundings
  bool saturated = false;
  // It stands well above its surroundings, as gaps between absorption lines and uneven pixels seldom do.
  bool emission = false;
};

struct Peaks {
  std::vector<Peak> peaks;  // the highest first
  double width = 0;         // FWHM, pixels
};

// The sigma of the smoothing for lines of this FWHM.
double SmoothingFor(double width);

// At most `most` lines. `width` is a first guess.
Peaks FindPeaks(LightRow spectrum, int most, double width = 3);

// The peak within about half a width of `start`, if there is one.
std::optional<Peak> CentreOn(LightRow spectrum, double start, double width);

}  // namespace nightjar::spectrograph
