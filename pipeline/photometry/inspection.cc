#include "pipeline/photometry/inspection.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar::photometry {
namespace {

absl::StatusOr<StackCutout> CutStack(const LayerCutter& cut, Rect region) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<Cutout> layers,
                            cut({layer_name::kStack, layer_name::kWeight, layer_name::kVariance}, region));
  return StackCutout{layers[0], layers[1], layers[2]};
}

// Of MeasureFlux. The sky's variance grows with the aperture's area, and that of the star's photons with its
// flux. The sky's level is only as sure as its ring is large.
double ErrorOfFlux(const Detection& detection, double fwhm, double flux) {
  constexpr double kAreaOverRing =
      kFluxRadius * kFluxRadius / (kSkyOuterRadius * kSkyOuterRadius - kSkyInnerRadius * kSkyInnerRadius);
  const double sky =
      detection.sky_noise * kFluxRadius * fwhm / detection.radius * std::sqrt(1 + kAreaOverRing);
  const double photons = std::pow(detection.noise, 2) - std::pow(detection.sky_noise, 2);
  return std::sqrt(sky * sky + photons * std::fmax(flux / detection.flux, 0));
}

}  // namespace

double SeeingOf(double fwhm, double output_scale) {
  constexpr double kUsual = 3, kNarrowest = 1.5, kWidest = 60;
  return std::clamp((fwhm > 0 ? fwhm : kUsual) / output_scale, kNarrowest, kWidest);
}

absl::StatusOr<InspectedStar> InspectStar(const LayerCutter& cut, Point near, double reach, double fwhm) {
  constexpr double kCentringSnr = 4;
  NIGHTJAR_ASSIGN_OR_RETURN(
      const StackCutout stack,
      CutStack(cut, SquareAround(near, reach + DetectionRegion(near, fwhm).width / 2.0)));
  InspectedStar star{.detection = DetectNear(stack, near, reach, fwhm, kCentringSnr)};
  const Point centre = star.detection.centre;
  if (std::isnan(Aperture(centre, 1).Sum(stack.science)))
    return absl::FailedPreconditionError("the stack has no data there");

  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<Cutout> flags,
                            cut({layer_name::kFlags}, SquareAround(centre, fwhm)));
  star.saturated = Saturated(flags.front(), centre, fwhm);
  star.profile = MeasureProfile(stack.science, centre, fwhm);
  star.found = star.detection.snr() >= kCentringSnr && FindSource(stack.science, centre, 0, fwhm);
  if (!star.found) star.profile.fit = {};
  star.flux = MeasureFlux(stack.science, centre, fwhm).flux;
  star.flux_error = ErrorOfFlux(star.detection, fwhm, star.flux);
  // One star's own wings are too poorly measured, so it is taken to have the usual ones.
  const double share = Moffat{.fwhm = fwhm}.Enclosed(kFluxRadius * fwhm);
  star.total = star.flux / share;
  star.total_error = star.flux_error / share;
  return star;
}

absl::StatusOr<Detection> DetectTarget(const LayerCutter& cut, Point place, double fwhm) {
  constexpr double kCentringSnr = 7;
  NIGHTJAR_ASSIGN_OR_RETURN(const StackCutout stack, CutStack(cut, DetectionRegion(place, fwhm)));
  return DetectNear(stack, place, fwhm, fwhm, kCentringSnr);
}

}  // namespace nightjar::photometry
