// A stack's planes with sources of known flux, drawn without the code that measures them.
#pragma once

#include <algorithm>
#include <functional>
#include <numbers>

#include "client/cli/simulator/random.h"
#include "pipeline/products/product.h"

namespace nightjar::starry {

struct Spot {
  Point position;
  double flux = 0;
  double fwhm = 3;        // along the minor axis
  double elongation = 1;  // of the major axis
  double degrees = 0;     // from x to that
  double beta = 3.5;      // Moffat's
};

struct Sky {
  int width = 512, height = 512;
  std::vector<Spot> spots;
  std::function<double(int x, int y)> level = [](int, int) { return 0; };
  std::function<double(int x, int y)> depth = [](int, int) { return 1; };  // 0 where there are no data
  double photons = 0.01;  // the variance that a unit of light adds, where that of the sky is 1
  // Each pixel becomes the mean of 2 x 2, as in a drizzle at half a pixel, which puts every spot half a pixel
  // lower. Its variance then understates that of a sum fourfold.
  bool resampled = false;
  double saturation = INFINITY;
  std::uint64_t seed = 1;
};

// `count` stars whose fluxes are even in the logarithm, and that are `apart` pixels from each other.
inline std::vector<Spot> Scatter(const Sky& sky, int count, double faintest, double brightest, double apart) {
  simulator::Random random(sky.seed, 1);
  std::vector<Spot> spots;
  while (std::ssize(spots) < count) {
    const Point place{random.Uniform(8, sky.width - 9), random.Uniform(8, sky.height - 9)};
    const auto near = [&](const Spot& spot) {
      return std::hypot(spot.position.x - place.x, spot.position.y - place.y) < apart;
    };
    if (apart == 0 || std::ranges::none_of(spots, near))
      spots.push_back({place, faintest * std::pow(brightest / faintest, random.Uniform())});
  }
  return spots;
}

inline void Draw(const Spot& spot, double shift, const Image<float>& light) {
  const double width2 = spot.fwhm * spot.fwhm / 4 / (std::exp2(1 / spot.beta) - 1);
  const double peak = spot.flux * (spot.beta - 1) / (std::numbers::pi * width2 * spot.elongation);
  const double reach =
      spot.elongation * std::sqrt(width2 * std::pow(std::max(peak, 1.0) / 0.003, 1 / spot.beta));
  const double cosine = std::cos(spot.degrees * std::numbers::pi / 180),
               sine = std::sin(spot.degrees * std::numbers::pi / 180);
  const Point centre{spot.position.x + shift, spot.position.y + shift};
  for (int y = std::max(static_cast<int>(centre.y - reach), 0); y < light.height && y <= centre.y + reach;
       ++y) {
    for (int x = std::max(static_cast<int>(centre.x - reach), 0); x < light.width && x <= centre.x + reach;
         ++x) {
      const double dx = x - centre.x, dy = y - centre.y;
      const double along = (dx * cosine + dy * sine) / spot.elongation, across = dy * cosine - dx * sine;
      light(x, y) +=
          static_cast<float>(peak * std::pow(1 + (along * along + across * across) / width2, -spot.beta));
    }
  }
}

inline Product Expose(const Sky& sky) {
  const Image<float> light(sky.width + 1, sky.height + 1), noisy(light.width, light.height);
  for (const Spot& spot : sky.spots) Draw(spot, sky.resampled ? 0.5 : 0, light);
  simulator::Random(sky.seed, 2).FillNormal(noisy.pixels());
  Product image{
      {sky.width, sky.height}, {sky.width, sky.height}, {sky.width, sky.height}, {sky.width, sky.height}};
  for (int y = 0; y < light.height; ++y) {
    for (int x = 0; x < light.width; ++x) {
      const double depth = sky.depth(x, y),
                   variance = depth > 0 ? (1 + sky.photons * light(x, y)) / depth : NAN;
      noisy(x, y) = static_cast<float>(sky.level(x, y) + light(x, y) + std::sqrt(variance) * noisy(x, y));
      if (x == sky.width || y == sky.height) continue;
      image.variance(x, y) = static_cast<float>(variance / (sky.resampled ? 4 : 1));
      image.weight(x, y) = static_cast<float>(depth);
    }
  }
  for (int y = 0; y < sky.height; ++y) {
    for (int x = 0; x < sky.width; ++x) {
      float& value = image.science(x, y) = noisy(x, y);
      if (sky.resampled) value = (value + noisy(x + 1, y) + noisy(x, y + 1) + noisy(x + 1, y + 1)) / 4;
      if (value > sky.saturation)
        value = static_cast<float>(sky.saturation), image.flags(x, y) = flag::kSaturated;
    }
  }
  return image;
}

}  // namespace nightjar::starry
