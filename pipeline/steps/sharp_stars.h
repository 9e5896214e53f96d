// Stars are found after the hits have gone, but only the stars tell how sharp a hit must be. So the first
// search is a trial, and the rare frame that contradicts it is searched again.
#pragma once

#include "pipeline/steps/reduction.h"

namespace nightjar {

// For a frame of which only the measured FWHM, in pixels, is remembered.
inline bool AreSharp(double fwhm) {
  return fwhm < 1.85;
}

struct StarTrial {
  Pending<int> starlike;  // of the hits
  Pending<MeasuredStar> stars;
};

// Removes cosmic rays as the frame's `sharp_stars` says, and starts finding the stars.
StarTrial StartStarTrial(Backend& backend, const Recipe& recipe, Reduction& frame);

// Settles `sharp_stars`, leaves the frame cleaned accordingly, and gives its stars.
Image<MeasuredStar> FinishStarTrial(Backend& backend, const Recipe& recipe, StarTrial& trial,
                                    Reduction& frame);

}  // namespace nightjar
