#pragma once

#include <functional>

#include "pipeline/geometry/transform.h"

namespace nightjar {

struct DistortionFit {
  Distortion distortion;
  double misfit = 0;  // pixels, at the frame's corners, edges and centre; NaN where `ideal` is undefined
};

// The polynomial of least order that follows `ideal` over a frame to a ten-thousandth of a pixel, or else
// the one of the highest order.
DistortionFit FitDistortion(const std::function<Point(Point)>& ideal, int width, int height);

// Pixels. A table that is followed less closely draws a warning.
inline constexpr double kTolerableTableMisfit = 0.05;

// The same where `ideal` may not be smooth: by least squares over `nodes` points a side, and with the misfit
// sought over as many. It is asked only for points between the outermost pixels' centres.
DistortionFit FitTabulatedDistortion(const std::function<Point(Point)>& ideal, int width, int height,
                                     int nodes);

// The same distortion, as a polynomial about another pixel.
Distortion Recentred(const Distortion& distortion, Point origin);

}  // namespace nightjar
