// The shape of a source, and of a frame's point sources.
#pragma once

#include <optional>
#include <span>

#include "pipeline/backend/backend.h"
#include "pipeline/geometry/transform.h"

namespace nightjar {

// px^2: the geometric mean of its two axes' variances.
double VarianceOf(const MeasuredStar& star);
// The variances along its minor and major axes.
std::pair<double, double> AxesOf(const MeasuredStar& star);
// The components of (a^2 - b^2) / (a^2 + b^2), which average across stars as a direction should.
Point ElongationOf(const MeasuredStar& star);
double ApertureAreaOf(const MeasuredStar& star);
// Less what its surroundings put into the aperture.
double NetFluxOf(const MeasuredStar& star);

struct StarShape {
  double variance;
  Point elongation;
  double core_share;  // of the flux, in the Gaussian that fits best
  bool has_halo;
};

struct SourceShapes {
  StarShape typical;                // of the bright sources
  std::optional<StarShape> points;  // of the stars, when the typical source is a galaxy
};

// `sources` are the brightest first, and not none. `noise` is that of an empty pixel.
SourceShapes ShapesOf(std::span<const MeasuredStar> sources, double noise);

}  // namespace nightjar
