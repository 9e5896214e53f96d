#include "client/cli/simulator/focal_plane.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "client/cli/simulator/random.h"

namespace nightjar::simulator {
namespace {

// The exposure of a detector whose centre is `arm` from the camera's axis, about which the field turns. Its
// corner lies at `corner` in the scene.
Exposure SeenFrom(Point corner, Point arm, double tilt, Exposure exposure) {
  const double radians = exposure.rotation * std::numbers::pi / 180, c = std::cos(radians),
               s = std::sin(radians);
  exposure.shift.x += corner.x + (c - 1) * arm.x - s * arm.y;
  exposure.shift.y += corner.y + s * arm.x + (c - 1) * arm.y;
  exposure.rotation += tilt;
  return exposure;
}

}  // namespace

std::vector<Night> MakeNights(const NightOptions& options, const CameraOptions& camera,
                              const FocalPlane& plane) {
  constexpr double kMostTilt = 0.3;  // degrees
  Night whole = MakeNight(options, camera);
  if (plane.columns * plane.rows == 1) return {std::move(whole)};

  const int width = plane.WidthWith(camera.width), height = plane.HeightWith(camera.height);
  whole.scene = SceneFor(options, width, height);
  Random pointing(options.seed, 0xf0ca1), mounting(camera.seed, 0xf0ca2);
  for (Exposure& exposure : whole.science)
    exposure.wcs_error = Point{pointing.Normal(0, 1.5), pointing.Normal(0, 1.5)};

  std::vector<Night> nights;
  for (int k = 0; k < plane.columns * plane.rows; ++k) {
    CameraOptions own = camera;
    own.detector = fmt::format("CCD{}", k + 1);
    own.seed += k;
    own.gain *= mounting.Uniform(0.9, 1.1);
    const double tilt = k == 0 ? 0 : mounting.Uniform(-kMostTilt, kMostTilt);
    const int column = k % plane.columns, row = k / plane.columns;
    const Point corner{1.0 * column * (camera.width + plane.gap), 1.0 * row * (camera.height + plane.gap)};
    const Point arm{corner.x + (camera.width - width) / 2.0, corner.y + (camera.height - height) / 2.0};
    Night& night = nights.emplace_back(Night{whole.scene, Camera(std::move(own)), whole.calibrations});
    for (const Exposure& exposure : whole.science)
      night.science.push_back(SeenFrom(corner, arm, tilt, exposure));
  }
  return nights;
}

}  // namespace nightjar::simulator
