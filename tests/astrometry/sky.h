// Random stars, and the list that a camera would make of them. The benchmark uses these too.
#pragma once

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "pipeline/astrometry/solution.h"

namespace nightjar::astrometry {

// Spread evenly within `radius` degrees, with 1.6 times as many for each magnitude down to the 18th.
inline std::vector<CatalogStar> RandomStars(SkyPosition centre, double radius, int count, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform;
  const Wcs plane{centre};
  std::vector<CatalogStar> stars;
  for (int k = 1; k <= count; ++k) {
    const double reach = radius * std::sqrt(uniform(random)), turn = 2 * std::numbers::pi * uniform(random);
    stars.push_back({plane.ToSky({reach * std::cos(turn), reach * std::sin(turn)}), k,
                     static_cast<float>(18 + 5 * std::log10(uniform(random) + 1e-4))});
  }
  return stars;
}

struct TestCamera {
  SkyPosition centre;
  double scale = 1;  // arcseconds in a pixel
  double angle = 0;  // degrees east of north, of the y axis
  bool mirrored = false;
  double barrel = 0;  // the share of its distance by which a corner moves outwards
  Size size = {1024, 1024};
  double missed = 0.1;  // the share of the stars that it does not list
  int strangers = 50;   // things that are in no catalogue

  // Of pixels about the centre, without the barrel.
  Wcs Plain() const {
    const double cos = std::cos(angle * kRadiansPerDegree) * scale / 3600,
                 sin = std::sin(angle * kRadiansPerDegree) * scale / 3600, hand = mirrored ? 1 : -1;
    return {centre, {hand * cos, sin, 0, -hand * sin, cos, 0}};
  }

  Point Distorted(Point plain) const {
    const double outwards = std::hypot(plain.x, plain.y) / std::hypot(size.width / 2.0, size.height / 2.0);
    const double factor = 1 + barrel * std::min(outwards * outwards, 2.0);
    return {(size.width - 1) / 2.0 + factor * plain.x, (size.height - 1) / 2.0 + factor * plain.y};
  }

  // Centroids are good to 0.01 px for bright stars and 0.1 px for the faintest, and fluxes to 0.3 mag.
  Field Observe(std::span<const CatalogStar> sky, unsigned seed = 1) const {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform;
    std::normal_distribution<double> normal;
    Field field{.stars = {.fwhm = 3}, .size = size};
    const auto add = [&](Point at, double magnitude) {
      const double error = std::hypot(0.01, 0.1 * std::pow(10, 0.4 * (magnitude - 18)));
      const double flux = std::pow(10, -0.4 * (magnitude + 0.3 * normal(random) - 22));
      if (at.x > 0 && at.y > 0 && at.x < size.width - 1 && at.y < size.height - 1)
        field.stars.stars.push_back({{at.x + error * normal(random), at.y + error * normal(random)},
                                     error,
                                     flux,
                                     1,
                                     1.6,
                                     flux,
                                     true});
    };
    const Wcs plain = Plain();
    for (const CatalogStar& star : sky) {
      if (uniform(random) >= missed) add(Distorted(plain.ToPixel(star.position)), star.magnitude);
    }
    for (int k = 0; k < strangers; ++k) {
      const Point at{size.width * uniform(random), size.height * uniform(random)};
      add(at, 18 + 5 * std::log10(uniform(random) + 1e-4));
    }
    std::ranges::sort(field.stars.stars, std::greater(), &Star::flux);
    return field;
  }

  // Pixels, at the worst of the centre, the edges and the corners.
  double WorstError(const Solution& solution) const {
    double worst = 0;
    for (const double x : {-0.49, 0.0, 0.49}) {
      for (const double y : {-0.49, 0.0, 0.49}) {
        const Point plain{x * size.width / (1 + barrel), y * size.height / (1 + barrel)};
        const double error = SeparationInDegrees(Plain().ToSky(plain), solution.ToSky(Distorted(plain)));
        if (!(error <= worst)) worst = error;
      }
    }
    return 3600 * worst / scale;
  }
};

}  // namespace nightjar::astrometry
