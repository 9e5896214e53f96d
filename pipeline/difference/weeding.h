// The rules by which one peak of the score is judged from its own surroundings.
#pragma once

#include "pipeline/difference/candidates.h"
#include "pipeline/difference/matched_filter.h"

namespace nightjar::difference {

// In FWHM: how far the rules look.
inline constexpr double kWeedingReach = 4;

// The planes of a Subtraction around a peak of the score.
struct Surroundings {
  Patch<float> filtered, error, matched, difference;
  Patch<Flags> science_flags, template_flags;
  Curvature curvature;  // of the filtered difference, at its own peak
  Corner top;           // that peak, from the middle of the patches
};

// Galaxies cover so little of the sky that a brightening on one is as safe from noise at this many sigmas
// less.
inline constexpr double kHostAllowance = 1;

// Whether the template has an extended source there.
bool IsOnGalaxy(const Subtraction& subtraction, const Surroundings& around, const Candidate& candidate);

// Sets the candidate's `weed` and `saturated`. `threshold` is in sigmas.
void JudgePeak(const Subtraction& subtraction, const Surroundings& around, double threshold,
               Candidate& candidate);

}  // namespace nightjar::difference
