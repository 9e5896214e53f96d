// The maps between pixels and the sky's tangent plane, in complex numbers: x + iy, and east + i north.
#pragma once

#include <complex>
#include <span>

#include "pipeline/geometry/direction.h"

namespace nightjar::astrometry {

using Complex = std::complex<double>;

inline Complex AsComplex(Point point) {
  return {point.x, point.y};
}

inline Point AsPoint(Complex number) {
  return {number.real(), number.imag()};
}

// z^p conj(z)^q.
struct PlateTerm {
  int p, q;

  int order() const { return p + q; }
};

// The terms of a distortion, the likeliest first: a shift, a turn and scale, a shear, the third-order barrel,
// the other terms of orders two and three, the fifth-order barrel, and the rest up to order seven.
std::span<const PlateTerm> PlateTerms();
void EvaluateTerms(std::span<const PlateTerm> terms, Complex z, Complex* values);

// A pixel that looks in a known direction.
struct Sighting {
  Point pixel;
  UnitVector direction;
};

// A camera without distortion: a shift, a turn, a scale and perhaps a mirror.
struct PlainCamera {
  TangentPlane plane;
  Affine to_pixel;  // from radians on the plane

  Point PixelOf(const UnitVector& direction) const { return to_pixel(plane.Project(direction)); }
  UnitVector DirectionOf(Point pixel) const { return plane.Deproject(to_pixel.Inverse()(pixel)); }
  double radians_per_pixel() const { return 1 / std::sqrt(std::abs(to_pixel.determinant())); }
};

// By least squares, in the parity that fits better. It takes three sightings or more.
PlainCamera FitPlainCamera(std::span<const Sighting> sightings, const UnitVector& tangent_point);
// The same, with the tangent point where the pixel `axis` looks.
PlainCamera FitPlainCamera(std::span<const Sighting> sightings, Point axis);

}  // namespace nightjar::astrometry
