// Registration by cross-correlation: a shift alone, of up to half a frame.
#pragma once

#include <optional>

#include "pipeline/backend/backend.h"

namespace nightjar {

// Of a frame's sources, binned to at most 1024 pixels a side.
struct FourierTransform {
  Plane<Complex> values;
  Size size;  // of the transform
  int bin = 1;
  Plane<float> sources;  // what was transformed
};

// `image` has no sky, and `noise` is that of one pixel.
FourierTransform FourierTransformOf(Backend& backend, In<float> image, double noise);

Pending<CorrelationPeak> StartCorrelating(Backend& backend, const FourierTransform& reference,
                                          const FourierTransform& subject);

// Pixels from the subject to the reference; nothing unless one peak clearly beats the rest. The transform
// wraps around, so of the shifts that the peak can mean, this is the one nearest to `guess`.
std::optional<Point> ShiftFrom(const Image<CorrelationPeak>& peaks, const FourierTransform& reference,
                               Point guess = {});

}  // namespace nightjar
