#include "client/cli/simulator/scene.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "client/cli/simulator/random.h"

namespace nightjar::simulator {
namespace {

using std::numbers::pi;

constexpr double kGalaxyReach = 11;  // scale lengths

// The scale of the Moffat profile along its minor axis.
double MoffatScale(const View& view) {
  return view.fwhm / (2 * std::sqrt(std::cbrt(2.0) - 1));
}

// From offsets to multiples of an ellipse's axes.
Affine ToUnitCircle(double major, double minor, double degrees) {
  const double c = std::cos(degrees * pi / 180), s = std::sin(degrees * pi / 180);
  return {c / major, s / major, 0, -s / minor, c / minor, 0};
}

Rect Around(Point centre, double radius, const Image<float>& image) {
  const auto clamp = [](double value, int size) {
    return static_cast<int>(std::clamp(value, 0.0, 1.0 * size));
  };
  const int x = clamp(centre.x - radius, image.width), y = clamp(centre.y - radius, image.height);
  return {x, y, clamp(centre.x + radius + 1, image.width) - x,
          clamp(centre.y + radius + 1, image.height) - y};
}

// Adds `profile(x, y)` within `radius` of `centre`. Within `core` it is averaged over the pixel.
template <class Profile>
void Draw(const Image<float>& light, Point centre, double radius, double core, Profile profile) {
  constexpr int kSamples = 5;
  const Rect outer = Around(centre, radius, light), inner = Around(centre, core, light);
  for (int y = outer.y; y < outer.top(); ++y) {
    float* row = &light(0, y);
    const float dy = static_cast<float>(y - centre.y), left = static_cast<float>(outer.x - centre.x);
    for (int i = 0; i < outer.width; ++i) row[outer.x + i] += profile(left + i, dy);
    if (y < inner.y || y >= inner.top()) continue;
    for (int x = inner.x; x < inner.right(); ++x) {
      const float dx = left + (x - outer.x);
      float sum = 0;
      for (int j = 0; j < kSamples; ++j) {
        for (int i = 0; i < kSamples; ++i) {
          sum += profile(dx + (i + 0.5f) / kSamples - 0.5f, dy + (j + 0.5f) / kSamples - 0.5f);
        }
      }
      row[x] += sum / (kSamples * kSamples) - profile(dx, dy);
    }
  }
}

// The distortion's derivative at `pixel`.
Affine LocalStretch(const View& view, Point pixel) {
  if (!view.distortion) return {};
  const Distortion& d = *view.distortion;
  const Point at = d(pixel), right = d({pixel.x + 1, pixel.y}), up = d({pixel.x, pixel.y + 1});
  return {right.x - at.x, up.x - at.x, 0, right.y - at.y, up.y - at.y, 0};
}

void DrawStar(const Star& star, const View& view, const Image<float>& light) {
  const Point centre = view.ToPixel(
      {star.position.x + star.motion.x * view.hours, star.position.y + star.motion.y * view.hours});
  if (!std::isfinite(centre.x + centre.y)) return;
  const double minor = MoffatScale(view), major = minor * view.elongation;
  const float peak = static_cast<float>(star.flux * view.transparency * 2 / (pi * major * minor));
  const Affine m = ToUnitCircle(major, minor, view.elongation_angle).After(LocalStretch(view, centre));
  // Out to where under 0.02% of the flux is left, and the wings have fallen to 0.002 ADU/s.
  const double radius = major * std::max(8.0, std::pow(std::abs(peak) / 0.002, 1.0 / 6));
  const float xx = m.xx, xy = m.xy, yx = m.yx, yy = m.yy;
  Draw(light, centre, radius, 1.5 * major + 1, [=](float x, float y) {
    const float u = xx * x + xy * y, v = yx * x + yy * y, base = 1 + u * u + v * v;
    return peak / (base * base * base);
  });
}

// Draws about `centre`, which is in the pixels of `light`.
void DrawGalaxy(const Galaxy& galaxy, const View& view, Point centre, const Image<float>& light) {
  const Point in_frame = view.ToPixel(galaxy.position);
  const double major = galaxy.scale_length, minor = major * galaxy.axis_ratio;
  const double peak = galaxy.flux * view.transparency / (2 * pi * major * minor);
  const Affine m =
      ToUnitCircle(major, minor, galaxy.angle).After(Affine::Shift(-galaxy.position.x, -galaxy.position.y));
  Draw(light, centre, kGalaxyReach * major, 3, [&](float x, float y) {
    const Point p = m(view.ToScene({in_frame.x + x, in_frame.y + y}));
    return static_cast<float>(peak) * std::exp(-std::sqrt(static_cast<float>(p.x * p.x + p.y * p.y)));
  });
}

// The profile of a star at the centres of the pixels, with a sum of 1.
Image<float> SeeingKernel(const View& view) {
  const double minor = MoffatScale(view), major = minor * view.elongation;
  const Affine to_circle = ToUnitCircle(major, minor, view.elongation_angle);
  const int radius = static_cast<int>(std::ceil(5 * major));
  Image<float> kernel(2 * radius + 1, 2 * radius + 1);
  double sum = 0;
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x) {
      const Point p = to_circle({1.0 * x, 1.0 * y});
      sum += kernel(x + radius, y + radius) = static_cast<float>(std::pow(1 + p.x * p.x + p.y * p.y, -3));
    }
  }
  for (float& share : kernel.pixels()) share /= static_cast<float>(sum);
  return kernel;
}

// Adds `kernel` times `value` about the pixel (x, y), which may lie outside.
void Spread(float value, int x, int y, const Image<float>& kernel, const Image<float>& light) {
  const int radius = kernel.width / 2;
  const Rect box = Around({1.0 * x, 1.0 * y}, radius, light);
  for (int row = box.y; row < box.top() && box.width > 0; ++row) {
    float* to = &light(box.x, row);
    const float* from = &kernel(box.x - x + radius, row - y + radius);
    for (int i = 0; i < box.width; ++i) to[i] += value * from[i];
  }
}

void DrawBlurredGalaxy(const Galaxy& galaxy, const View& view, Point centre, const Image<float>& kernel,
                       const Image<float>& light) {
  constexpr float kFaintest = 1e-4f;  // of the peak
  const int reach = static_cast<int>(std::ceil(kGalaxyReach * galaxy.scale_length));
  if (Around(centre, reach + 0.5 * kernel.width, light).empty()) return;
  const int left = static_cast<int>(centre.x) - reach, bottom = static_cast<int>(centre.y) - reach;
  const Image<float> sharp(2 * reach + 1, 2 * reach + 1);
  DrawGalaxy(galaxy, view, {centre.x - left, centre.y - bottom}, sharp);
  const float least = kFaintest * std::ranges::max(sharp.pixels());
  for (int y = 0; y < sharp.height; ++y) {
    for (int x = 0; x < sharp.width; ++x) {
      if (sharp(x, y) > least) Spread(sharp(x, y), left + x, bottom + y, kernel, light);
    }
  }
}

}  // namespace

Point View::ToPixel(Point in_scene) const {
  const Point ideal = to_scene.Inverse()(in_scene);
  if (!distortion) return ideal;
  Point pixel = ideal;
  for (int step = 0; step < 50; ++step) {
    const Point reached = (*distortion)(pixel);
    pixel = {pixel.x + ideal.x - reached.x, pixel.y + ideal.y - reached.y};
    if (std::hypot(ideal.x - reached.x, ideal.y - reached.y) < 1e-7) return pixel;
  }
  return {NAN, NAN};  // far outside the frame, where the polynomial runs away
}

Scene RandomScene(int width, int height, std::uint64_t seed, const SceneOptions& options) {
  Random random(seed, 0x5ce7e);
  Scene scene;
  scene.wcs.to_plane = scene.wcs.to_plane.After(Affine::Shift(-(width - 1) / 2.0, -(height - 1) / 2.0));
  const double megapixels = (width + 2 * options.margin) * (height + 2 * options.margin) / 1e6;

  std::vector<Point> taken;
  const auto place = [&](Point& position) {
    for (int attempt = 0; attempt < 100; ++attempt) {
      position = {random.Uniform(-options.margin, width + options.margin),
                  random.Uniform(-options.margin, height + options.margin)};
      if (options.separation <= 0) return true;
      const auto near = [&](Point p) {
        return std::hypot(p.x - position.x, p.y - position.y) < options.separation;
      };
      if (std::any_of(taken.begin(), taken.end(), near)) continue;
      taken.push_back(position);
      return true;
    }
    return false;
  };

  for (long k = std::lround(options.galaxies_per_megapixel * megapixels); k > 0; --k) {
    Galaxy galaxy{.flux = options.faintest * random.Uniform(10, 60),
                  .scale_length = random.Uniform(2.5, 6),
                  .axis_ratio = random.Uniform(0.4, 1),
                  .angle = random.Uniform(0, 180)};
    if (place(galaxy.position)) scene.galaxies.push_back(galaxy);
  }
  for (long k = std::lround(options.stars_per_megapixel * megapixels); k > 0; --k) {
    Star star{.flux = options.faintest *
                      std::pow(options.brightest / options.faintest, std::pow(random.Uniform(), 1.6))};
    if (place(star.position)) scene.stars.push_back(star);
  }
  return scene;
}

void Render(const Scene& scene, const View& view, const Image<float>& light) {
  for (const Star& star : scene.stars) DrawStar(star, view, light);
  for (const auto& [star, appears] : scene.supernovae) {
    if (kEpoch + absl::Hours(view.hours) > appears) DrawStar(star, view, light);
  }
  const Image<float> kernel = scene.blurs_galaxies ? SeeingKernel(view) : Image<float>();
  for (const Galaxy& galaxy : scene.galaxies) {
    const Point centre = view.ToPixel(galaxy.position);
    if (!std::isfinite(centre.x + centre.y)) continue;
    if (scene.blurs_galaxies) {
      DrawBlurredGalaxy(galaxy, view, centre, kernel, light);
    } else {
      DrawGalaxy(galaxy, view, centre, light);
    }
  }
}

}  // namespace nightjar::simulator
