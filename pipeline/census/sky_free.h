// An image as the census works on it.
#pragma once

#include "pipeline/census/census.h"

namespace nightjar::census {

struct SkyFree {
  Backend& backend;
  Plane<float> light;     // without the sky's mesh
  Plane<float> fittable;  // the same, but undefined where it is saturated; sources are drawn out of this
  Plane<float> variance;  // may be null
  Plane<float> weight;
  Plane<Flags> flags;
  double noise = NAN;  // of a typical pixel; NaN for a blank image

  Size size() const { return light.size; }
};

SkyFree RemoveSky(Backend& backend, const Planes& planes);

}  // namespace nightjar::census
