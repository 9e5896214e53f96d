// A ready-made night: calibration frames, then a dithered field.
//
//   Night night = MakeNight({.kind = NightKind::kCcd, .width = 256, .height = 256});
//   night.science[0].transparency = 0.1;  // spoil it at will
//   Frame frame = night.Take(night.science[0]);
#pragma once

#include <cstdint>
#include <vector>

#include "client/cli/simulator/camera.h"

namespace nightjar::simulator {

enum class NightKind {
  kNir,  // filter Ks: a bright, changing, fringed sky, a 3 x 3 dither, and a WCS that is a little off
  kCcd,  // filter R: overscan, darks of another exposure time, a slight field rotation, and no WCS
};

struct NightOptions {
  NightKind kind = NightKind::kNir;
  int width = 512, height = 512;
  std::uint64_t seed = 1;
  int frames = 9;
  int calibration_frames = 5;  // of each kind: flats, and darks for both exposures or biases and darks
  double dither = 24;          // pixels between the points of the pattern
  double seconds = 10;
  double fwhm = 3;            // pixels
  bool steady = false;        // the same seeing and sky in every frame
  double cosmic_rays = 50;    // tracks in a megapixel, in each science frame
  absl::Time start = kEpoch;  // of the first science frame
  SceneOptions scene;
};

struct Night {
  Scene scene;
  Camera camera;
  std::vector<Exposure> calibrations;
  std::vector<Exposure> science;

  Frame Take(const Exposure& exposure) const { return camera.Expose(scene, exposure); }
};

const char* FilterOf(const NightOptions& options);

// The camera that MakeNight uses unless it is given another.
CameraOptions CameraFor(const NightOptions& options);

// The sky of a camera of that size, as far as the dithers reach.
Scene SceneFor(const NightOptions& options, int width, int height);

Night MakeNight(const NightOptions& options = {});
Night MakeNight(const NightOptions& options, CameraOptions camera);

}  // namespace nightjar::simulator
