// A star's flux in each frame, relative to the other stars of the field.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/photometry/cutout.h"

namespace nightjar::photometry {

struct ComparisonStar {
  Point position;
  double flux = 0;  // in the stack, within kRatioRadius
};

// The brightest stars of `science` that are isolated, unsaturated by `flags`, and not `star`.
std::vector<ComparisonStar> ChooseComparisons(const Cutout& science, const Cutout& flags, Point star,
                                              double fwhm);

struct RelativeFlux {
  double flux = NAN;  // as measured in the frame
  // The flux over its value in the stack, divided by the same for the comparison stars. Cloud and seeing
  // cancel, so a steady star stays at 1. NaN without a comparison.
  double relative = NAN, error = NAN;
};

// `cut` gives a part of the frame, in stack coordinates.
RelativeFlux MeasureRelativeFlux(const std::function<Image<float>(Rect)>& cut, const ComparisonStar& star,
                                 std::span<const ComparisonStar> comparisons, double fwhm);

}  // namespace nightjar::photometry
