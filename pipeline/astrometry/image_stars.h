// The stars of an image that has not been through the chain, or that keeps its sky.
#pragma once

#include "pipeline/astrometry/solver.h"
#include "pipeline/frame/frame.h"
#include "pipeline/sources/star_list.h"

namespace nightjar::astrometry {

// Of a cube's planes, such as its colours.
Image<float> MeanOfPlanes(const RawImage& image);
// Smoothed so that each pixel has the same share of every colour.
Image<float> WithoutBayerPattern(const Image<float>& mosaic);

// `flags` may be null. `shot_variance` is as for MakeStarList. Waits for the device.
StarList FindStarsOverSky(Backend& backend, const Plane<float>& image, In<Flags> flags, double shot_variance);

// The same for an image without a sky, whose empty pixels have that noise.
StarList FindStarsToSolve(Backend& backend, In<float> image, In<Flags> flags, double noise,
                          double shot_variance);

// Where a field's stars were found.
struct FieldImage {
  Backend& backend;
  Plane<float> pixels;
  In<Flags> flags;
  double shot_variance = 0;
};

// Solve, with a second try on the compact sources of `image` alone, in case the brightest are a nebula's
// knots. An error is that of the first try.
absl::StatusOr<Solution> SolveEvenInNebula(const StarCatalog& catalog, Field field, const Hint& hint,
                                           const SolveOptions& options, const FieldImage& image);

}  // namespace nightjar::astrometry
