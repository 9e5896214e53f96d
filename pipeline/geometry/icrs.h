#pragma once

#include "pipeline/geometry/barycentre.h"
#include "pipeline/geometry/local_affine.h"

namespace nightjar {

// The systems differ by a rotation of the sphere, which leaves a tangent plane one.
inline Wcs InIcrs(const Wcs& wcs) {
  if (!wcs.system.starts_with("FK")) return {wcs.tangent_point, wcs.to_plane};
  const Wcs degrees{ToIcrs(wcs.tangent_point, wcs)};
  const auto to_plane = [&](Point pixel) { return degrees.ToPixel(ToIcrs(wcs.ToSky(pixel), wcs)); };
  return {degrees.tangent_point, AffineNear(to_plane, wcs.to_plane.Inverse()({0, 0}), 1000)};
}

}  // namespace nightjar
