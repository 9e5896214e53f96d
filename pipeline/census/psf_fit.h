// Measures the PSF on an image's bright stars.
#pragma once

#include "pipeline/census/sky_free.h"
#include "pipeline/kernels/source_light.h"

namespace nightjar::census {

struct PsfFit {
  Psf psf;
  double photons = 0;               // as in RelativeVariance
  std::vector<MeasuredStar> stars;  // that showed it
};

// `expected_fwhm` may be NaN. Call it before any source is drawn out of the image.
PsfFit FitPsf(const SkyFree& image, double expected_fwhm);

// Measures the profile again, once the sources have been drawn out of the image, so that neighbours do not
// hide the wings. `drawn` are some of `fit.stars`, as they were fitted. Gives the factor by which fluxes
// grow.
double RefinePsf(const SkyFree& image, std::span<const PointLight> drawn, PsfFit& fit);

// Of a table such as Psf::profile, within so many sigmas.
double FluxOfProfile(std::span<const float> profile, int sigmas);

// What Psf::terms multiply.
std::array<double, 6> PsfTermsAt(Point place, Point span);

// It is not drawn.
PointLight PointLightOf(Point position, double flux, const Moments& moments);

}  // namespace nightjar::census
