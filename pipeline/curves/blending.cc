#include "pipeline/curves/blending.h"

#include <algorithm>
#include <numbers>

#include "pipeline/photometry/star.h"

namespace nightjar::curves {

double Contamination(std::span<const Neighbour> neighbours, double radius, double fwhm) {
  constexpr int kRings = 8;
  const photometry::Moffat profile{.fwhm = fwhm};
  double light = 0;
  for (const auto [distance, flux] : neighbours) {
    // Rings about the neighbour lie wholly in the aperture at first, and then with a part of their arc.
    const double first = std::abs(distance - radius), width = (distance + radius - first) / kRings;
    double enclosed = profile.Enclosed(first);
    if (distance < radius) light += flux * enclosed;
    for (int ring = 0; ring < kRings; ++ring) {
      const double middle = first + (ring + 0.5) * width, outer = profile.Enclosed(middle + 0.5 * width);
      const double cos = (middle * middle + distance * distance - radius * radius) / (2 * middle * distance);
      light += flux * (outer - enclosed) * std::acos(std::clamp(cos, -1.0, 1.0)) / std::numbers::pi;
      enclosed = outer;
    }
  }
  return light / profile.Enclosed(radius);
}

}  // namespace nightjar::curves
