#include "client/cli/simulator/night.h"

#include <algorithm>
#include <cmath>

#include "client/cli/simulator/random.h"

namespace nightjar::simulator {
namespace {

constexpr double kOverheadSeconds = 5;
constexpr double kFlatSeconds = 2, kLampLight = 10000;  // ADU/s

std::vector<Exposure> PlanCalibrations(const NightOptions& options) {
  using Series = std::vector<std::pair<FrameType, double>>;
  Series series = options.kind == NightKind::kNir
                      ? Series{{FrameType::kDark, options.seconds}, {FrameType::kDark, kFlatSeconds}}
                      : Series{{FrameType::kBias, 0}, {FrameType::kDark, 3 * options.seconds}};
  series.emplace_back(FrameType::kFlat, kFlatSeconds);

  Random random(options.seed, 0xca11b);
  std::vector<Exposure> exposures;
  absl::Time start =
      options.start - absl::Seconds(3 * options.calibration_frames * (3 * options.seconds + 10));
  for (const auto& [type, seconds] : series) {
    for (int k = 0; k < options.calibration_frames; ++k) {
      exposures.push_back({.number = static_cast<int>(exposures.size()) + 1,
                           .type = type,
                           .seconds = seconds,
                           .start = start,
                           .filter = FilterOf(options),
                           .sky = type == FrameType::kFlat ? kLampLight * random.Uniform(0.92, 1.08) : 0});
      start += absl::Seconds(seconds + kOverheadSeconds);
    }
  }
  return exposures;
}

std::vector<Exposure> PlanScience(const NightOptions& options, int first_number) {
  // The centre first, then around it.
  constexpr Point kPattern[] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}, {-1, -1}, {0, -1}, {1, -1}};
  const bool infrared = options.kind == NightKind::kNir;
  const double change = options.steady ? 0 : 1;
  Random random(options.seed, 0x5c1e);
  std::vector<Exposure> exposures(options.frames);
  for (int k = 0; k < options.frames; ++k) {
    Exposure& exposure = exposures[k];
    exposure.number = first_number + k;
    exposure.seconds = options.seconds;
    exposure.start = options.start + absl::Seconds(k * (options.seconds + kOverheadSeconds));
    exposure.filter = FilterOf(options);
    if (k > 0) {
      exposure.shift = {options.dither * (kPattern[k % 9].x + random.Uniform(-0.25, 0.25)),
                        options.dither * (kPattern[k % 9].y + random.Uniform(-0.25, 0.25))};
    }
    exposure.fwhm = options.fwhm * (1 + change * random.Uniform(-0.08, 0.08));
    exposure.sky = (infrared ? 400 : 50) * (1 + change * 0.06 * std::sin(k / 3.0));
    exposure.sky_gradient = {change * random.Normal(0, 0.002), change * random.Normal(0, 0.002)};
    exposure.cosmic_rays =
        static_cast<int>(std::ceil(options.cosmic_rays * options.width * options.height / 1e6));
    if (infrared) {
      exposure.wcs_error = Point{random.Normal(0, 1.5), random.Normal(0, 1.5)};
    } else {
      exposure.rotation = 0.3 * std::sin(k / 20.0);
    }
  }
  return exposures;
}

}  // namespace

const char* FilterOf(const NightOptions& options) {
  return options.kind == NightKind::kNir ? "Ks" : "R";
}

CameraOptions CameraFor(const NightOptions& options) {
  return (options.kind == NightKind::kNir ? InfraredCamera : CcdCamera)(options.width, options.height,
                                                                        options.seed);
}

Scene SceneFor(const NightOptions& options, int width, int height) {
  SceneOptions scene = options.scene;
  scene.margin = std::max(scene.margin, 1.25 * options.dither + 16);
  return RandomScene(width, height, options.seed, scene);
}

Night MakeNight(const NightOptions& options) {
  return MakeNight(options, CameraFor(options));
}

Night MakeNight(const NightOptions& options, CameraOptions camera) {
  Night night{SceneFor(options, camera.width, camera.height), Camera(std::move(camera)),
              PlanCalibrations(options)};
  night.science = PlanScience(options, static_cast<int>(night.calibrations.size()) + 1);
  return night;
}

}  // namespace nightjar::simulator
