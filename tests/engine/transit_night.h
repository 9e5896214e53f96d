// A night on a transiting planet, with whatever spoils such nights.
#pragma once

#include <numbers>

#include "pipeline/products/writer.h"
#include "tests/engine/synthetic_frames.h"

namespace nightjar::synthetic {

struct TransitNight {
  static constexpr double kExposure = 30, kSky = 400, kDepth = 0.02;  // s, ADU, and of the star's light
  static constexpr Size kFrame{300, 260};

  int frames = 48;
  Point drift;               // pixels, over the night
  double vignetting = 0;     // lost in the corners
  double pixel_scatter = 0;  // of the pixels' response
  int trailed_frame = -1;
  simulator::Scene scene;

  // The target is the first star, and the brightest, which is the second, varies by 3%.
  explicit TransitNight(std::uint64_t seed) : seed_(seed) {
    scene = simulator::RandomScene(kFrame.width, kFrame.height, seed,
                                   {.stars_per_megapixel = 600,
                                    .faintest = 500,
                                    .brightest = 9000,
                                    .galaxies_per_megapixel = 0,
                                    .margin = 100,
                                    .separation = 24});
    const std::vector<simulator::Star> own = {{{190.3, 150.6}, 6000}, {{150.2, 190.4}, 12000}};
    std::erase_if(scene.stars, [&](const simulator::Star& star) {
      return std::ranges::any_of(own, [&](const simulator::Star& other) {
        return std::hypot(star.position.x - other.position.x, star.position.y - other.position.y) < 24;
      });
    });
    scene.stars.insert(scene.stars.begin(), own.begin(), own.end());
  }

  bool InTransit(int k) const { return k >= 3 * frames / 8 && k < 3 * frames / 4; }
  static double Fwhm(int k) { return 3.2 + 0.7 * std::sin(0.3 * k); }
  static double Transparency(int k) { return 0.9 + 0.1 * std::cos(0.45 * k); }
  static double Variation(int k) { return 1 + 0.03 * std::sin(0.25 * k); }

  double Response(int x, int y) const {
    const double radius2 = (std::pow(x - 140, 2) + std::pow(y - 135, 2)) / (200.0 * 200);
    return (1 - vignetting * radius2) * (1 + pixel_scatter * std::numbers::sqrt3 * Pattern(x, y));
  }

  RawFrame Flat() const {
    return AsMaster(FrameOf(
        FrameType::kFlat, 1, [&](int x, int y) { return Response(x, y); }, kFrame));
  }

  RawFrame Science(int k) const {
    simulator::Scene now = scene;
    now.stars[0].flux *= InTransit(k) ? 1 - kDepth : 1, now.stars[1].flux *= Variation(k);
    const double share = static_cast<double>(k) / frames;
    const Image<float> pixels(kFrame.width, kFrame.height), noise(kFrame.width, kFrame.height);
    simulator::Render(now,
                      {.to_scene = Affine::Shift(share * drift.x, share * drift.y),
                       .fwhm = Fwhm(k),
                       .elongation = k == trailed_frame ? 2.6 : 1,
                       .transparency = Transparency(k)},
                      pixels);
    simulator::Random(seed_, k).FillNormal(noise.pixels());
    if (response_.empty()) {
      for (int y = 0; y < kFrame.height; ++y) {
        for (int x = 0; x < kFrame.width; ++x) response_.push_back(Response(x, y));
      }
    }
    float *const adu = pixels.storage.get(), *const deviates = noise.storage.get();
    for (std::size_t at = 0; at < response_.size(); ++at) {
      const double mean = (kExposure * adu[at] + kSky) * response_[at];
      adu[at] = static_cast<float>(mean + deviates[at] * std::sqrt(mean / 2 + 16));  // as FrameOf's amplifier
    }
    RawFrame frame = FrameOf(FrameType::kScience, kExposure, AsRawImage(pixels));
    frame.info.pointing = SkyPosition{150, 2}, frame.info.site = Site{-70.4, -24.6, 2600};
    return frame;
  }

  // The relative error of a star's flux in the best aperture, by the CCD equation and with a perfect
  // comparison.
  double PhotonLimit(const simulator::Star& star) const {
    double sum = 0;
    for (int k = 0; k < frames; ++k) {
      const double share = static_cast<double>(k) / frames;
      const double response = Response(static_cast<int>(star.position.x - share * drift.x),
                                       static_cast<int>(star.position.y - share * drift.y));
      const double alpha2 = Fwhm(k) * Fwhm(k) / 4 / (std::cbrt(2.0) - 1);
      double least = INFINITY;
      for (int step = 4; step < 60; ++step) {
        const double radius2 = step * step / 16.0;
        const double light =
            star.flux * kExposure * Transparency(k) * response * (1 - std::pow(1 + radius2 / alpha2, -2));
        least = std::min(
            least, (light / 2 + std::numbers::pi * radius2 * (kSky * response / 2 + 16)) / (light * light));
      }
      sum += least;
    }
    return std::sqrt(sum / frames);
  }

 private:
  std::uint64_t seed_;
  mutable std::vector<double> response_;
};

}  // namespace nightjar::synthetic
