// Measures the PSF on an image's bright stars.
#pragma once

#include "pipeline/census/sky_free.h"
#include "pipeline/kernels/source_light.h"

namespace nightjar::census {

struct PsfFit {
  Psf psf;
  double photons = 0;  // as in RelativeVariance
  // A star's total flux over the one that a StarList gives it. NaN without stars.
  double whole_over_listed = NAN;
};

// `expected_fwhm` may be NaN. Call it before any source is drawn out of the image.
PsfFit FitPsf(const SkyFree& image, double expected_fwhm);

// What Psf::terms multiply.
std::array<double, 6> PsfTermsAt(Point place, Point span);

// With a reach of 0.
PointLight PointLightOf(Point position, double flux, const Moments& moments);

}  // namespace nightjar::census
