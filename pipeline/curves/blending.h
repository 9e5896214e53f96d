#pragma once

#include <span>

#include "pipeline/curves/photometry.h"

namespace nightjar::curves {

// The neighbours' light in a star's aperture, over the star's own there, for stars of the usual profile.
// Lengths are in input pixels.
double Contamination(std::span<const Neighbour> neighbours, double radius, double fwhm);

}  // namespace nightjar::curves
