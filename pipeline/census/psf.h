// The shape of a stack's point sources: one radial profile, on ellipses that change across the field.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "pipeline/geometry/transform.h"

namespace nightjar::census {

// px^2: the covariance of the Gaussian that fits best.
struct Moments {
  double xx = NAN, xy = NAN, yy = NAN;

  double area() const { return std::sqrt(xx * yy - xy * xy); }
};

// The sigmas along the minor and the major axis.
std::pair<double, double> AxesOf(const Moments& moments);

struct Psf {
  // The light at even steps of the elliptical radius, in sigmas of the moments, for a flux of 1 and an area()
  // of 1. It ends at 0, and so lacks the light of a wide halo.
  std::vector<float> profile;
  // The moments' coefficients of 1, u, v, u^2, uv and v^2, where u and v run from -1 to 1 across `span`.
  std::array<Moments, 6> terms;
  Point span;
  Moments least, most;  // that the stars showed, and to which the polynomial is held

  int stars = 0;          // that it was measured on; with none it is a Moffat profile of the expected width
  double fwhm = NAN;      // pixels, in the middle of the field
  double misfit = 0;      // RMS share by which a star's pixels differ from it
  double scatter = 0;     // RMS share by which a star's width differs from it
  double flux_error = 0;  // the share by which all fluxes may be off, for want of knowing the wings
  double whole_over_listed = NAN;  // a star's total flux over the one that a StarList gives it

  // The share of the flux within 6 sigmas, where it is known far better than in the wings.
  double CoreShare() const;
  Moments MomentsAt(Point place) const;
  // The share of a star's flux in the pixel that lies `offset` from its centre.
  double LightAt(Point place, Point offset) const;
};

}  // namespace nightjar::census
