#pragma once

#include <cmath>

namespace nightjar {

// A source's light and its standard error, in the unit of the image. In a difference it is negative for what
// faded.
struct Flux {
  double value = NAN, error = NAN;

  // Below this many sigmas, a forced measurement gives only a limit.
  static constexpr double kDetected = 3;

  double snr() const { return value / error; }
  double upper_limit() const { return (value < 0 ? 0 : value) + kDetected * error; }
};

// NaN for a flux that is not positive.
inline double MagnitudeOf(double flux, double zero_point) {
  return flux > 0 ? zero_point - 2.5 * std::log10(flux) : NAN;
}

}  // namespace nightjar
