// A convolution kernel that varies over the field, and its fit to the stars of two images.
#pragma once

#include <array>
#include <span>

#include "pipeline/difference/planes.h"

namespace nightjar::difference {

// In the sense of Correlate.
struct Kernel {
  int radius = 0;
  FieldBox box{};
  Image<float> terms;  // a row of taps for each of kFieldTerms
  int order = 0;       // of its variation
  int stars = 0;       // that the fit believed

  FieldMap Sum() const;
  Plane<float> ApplyTo(Backend& backend, In<float> image) const;
};

using FieldTerms = std::array<double, kFieldTerms>;
FieldTerms TermsAt(double u, double v);
// At one of the nine places of a FieldMap.
FieldTerms TermsAtNode(int node);

struct KernelProblem {
  In<float> source, target;
  In<float> weights;                   // as WeighPixels gives them
  std::span<const PointSource> stars;  // the brightest first; at least one
  FieldBox box;
  int most_order = 2;
  // The basis is one pixel, and polynomials times four Gaussians, whose sigmas span these pixels.
  double narrowest = 1, widest = 1;
  int radius = 0;
  int half_stamp = 0;
};

// The kernel that takes the source to the target. A star that has changed or moved loses its weight. Waits
// for the device.
Kernel FitKernel(Backend& backend, const KernelProblem& problem);

}  // namespace nightjar::difference
