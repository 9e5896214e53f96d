// The position, shape and total flux of one star. Lengths are in the cutout's pixels.
#pragma once

#include <optional>
#include <vector>

#include "pipeline/photometry/cutout.h"

namespace nightjar::photometry {

// Radii in units of the seeing's FWHM.
inline constexpr double kFluxRadius = 2.5;  // holds 98% of a typical star
// For ratios between stars, where the lost light cancels and a smaller aperture has less noise.
inline constexpr double kRatioRadius = 1.5;
inline constexpr double kSkyInnerRadius = 4, kSkyOuterRadius = 6;

// The centre of the brightest star-sized patch within `reach` of `guess`.
Point FindPeak(const Cutout& cutout, Point guess, double reach, double fwhm);

// Gaussian-windowed centre of light, starting from `guess`, to which it returns if it strays by a FWHM.
Point Centroid(const Cutout& cutout, Point guess, double fwhm);

// The centre of the brightest source that peaks within `reach` of `guess`. The wing of a star that lies
// further off is none.
std::optional<Point> FindSource(const Cutout& cutout, Point guess, double reach, double fwhm);

struct TotalFlux {
  double flux = NAN;   // above the surrounding sky
  double error = NAN;  // from that sky's scatter, as if its pixels were independent
};
TotalFlux MeasureFlux(const Cutout& cutout, Point centre, double fwhm, double radius = kFluxRadius);

bool Saturated(const Cutout& flags, Point centre, double fwhm);

// I(r) = peak (1 + (r / alpha)^2)^-beta
struct Moffat {
  double peak = NAN, fwhm = NAN, beta = 3;

  double operator()(double radius) const;
  // The share of the light within `radius`.
  double Enclosed(double radius) const;

 private:
  double Base(double radius) const;
};

struct RadialProfile {
  struct Sample {
    double radius, value;  // the sky is subtracted
  };
  std::vector<Sample> samples;  // pixels by distance; averaged in runs when there are many
  Moffat fit;                   // NaN when nothing stands above the sky
};
RadialProfile MeasureProfile(const Cutout& cutout, Point centre, double fwhm);

}  // namespace nightjar::photometry
