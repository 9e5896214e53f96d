// Measurements at one place of a stack, from its layers.
#pragma once

#include <functional>
#include <string_view>

#include "absl/status/statusor.h"
#include "pipeline/photometry/detection.h"
#include "pipeline/photometry/star.h"
#include "pipeline/results/layer.h"

namespace nightjar::photometry {

// Gives the same region of each of the named layers, unbinned and all of one moment.
using LayerCutter = std::function<absl::StatusOr<std::vector<Cutout>>(
    const std::vector<std::string_view>& layers, Rect region)>;

// A stack's FWHM in its own pixels, or a usual one while it has no stars. `fwhm` is in input pixels, and
// `output_scale` is the recipe's.
double SeeingOf(double fwhm, double output_scale);

struct InspectedStar {
  Detection detection;
  RadialProfile profile;
  double flux = NAN, flux_error = NAN;  // ADU/s within kFluxRadius
  bool saturated = false;
  double total = NAN, total_error = NAN;  // with the light further out, as magnitudes count it
  bool found = false;  // otherwise the rest is of the place as given, which is blank or on a star's wing
};

// The brightest star within `reach` of `near`. FailedPrecondition where the stack has no data.
absl::StatusOr<InspectedStar> InspectStar(const LayerCutter& cut, Point near, double reach, double fwhm);

// A marked target, which may be too faint to centre on.
absl::StatusOr<Detection> DetectTarget(const LayerCutter& cut, Point place, double fwhm);

}  // namespace nightjar::photometry
