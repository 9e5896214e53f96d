// Chooses the stars that show the PSF, and fits how their shape changes across the field.
#pragma once

#include "pipeline/census/sky_free.h"

namespace nightjar::census {

// Of a Moffat profile with a beta of 3, by the Gaussian that fits it best.
inline constexpr double kUsualFwhmInSigmas = 2.1;

// Gives `psf` its moments and their scatter. The stars are the brightest first, and may be none.
std::vector<MeasuredStar> ChoosePsfStars(const SkyFree& image, double expected_fwhm, Psf& psf);

}  // namespace nightjar::census
