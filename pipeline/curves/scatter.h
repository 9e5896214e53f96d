// How much curves scatter, beside what their photons explain. All variances are relative to a star's level.
#pragma once

#include <span>

#include "pipeline/curves/photometry.h"

namespace nightjar::curves {

inline constexpr double kMedianOfChiSquare = 0.455;  // with one degree of freedom

struct Scatter {
  int points = 0;
  double level = NAN;      // the median flux
  double predicted = NAN;  // by the series' own variances
  double total = NAN;      // about the mean, without lone outliers; NaN for under three points
  double white = NAN;      // from point to point, which a transit hardly raises; NaN for few points

  // The relative standard error of `total`, for a steady star.
  double uncertainty() const { return std::sqrt(2.0 / (points > 1 ? points - 1 : 1)); }
  // Whether `white` shows more noise than `variance`, beyond chance.
  bool IsNoisierThan(double variance) const;
};

// `series` is in order of time. Only `points` is set unless its level is above 0.
Scatter ScatterOf(const Series& series);

// What the steady stars of a field show. The factor allows for a wrong gain and for noise that the pixels'
// variance lacks, and the floor for the flat's errors and scintillation.
struct NoiseModel {
  double factor = 1, floor = 0;

  double operator()(double predicted) const { return factor * predicted + floor; }
  // Whether a star with this variance varies of itself.
  bool IsExceeded(const Scatter& star, double variance) const;
};

// Fits one of the stars' variances, such as &Scatter::total. A minority of variable stars is passed over.
NoiseModel FitNoise(std::span<const Scatter> stars, double Scatter::*variance);

}  // namespace nightjar::curves
