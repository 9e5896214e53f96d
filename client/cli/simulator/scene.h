// What is on the sky. Scene coordinates are the distortion-free pixels of a frame with no shift and no
// rotation. Light is in ADU/s after linearity and flat field, as in a reduced frame.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "pipeline/base/image.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar::simulator {

// 2026-01-15 02:00 UTC.
inline const absl::Time kEpoch = absl::FromUnixSeconds(1768442400);

// A Moffat profile with beta = 3, integrated over each pixel.
struct Star {
  Point position;   // at kEpoch
  double flux = 0;  // ADU/s
  Point motion;     // pixels an hour; the star is drawn where it is at mid-exposure
};

// A star that the sky has from some time on.
struct Supernova {
  Star star;
  absl::Time appears = kEpoch;  // it is in the exposures whose middle is later
};

// An exponential disc.
struct Galaxy {
  Point position;
  double flux = 0;          // ADU/s; the peak is flux / (2 pi scale_length^2 axis_ratio)
  double scale_length = 5;  // pixels, along the major axis
  double axis_ratio = 1;
  double angle = 0;  // degrees from +x to the major axis, anticlockwise
};

struct Scene {
  std::vector<Star> stars;
  std::vector<Galaxy> galaxies;
  Wcs wcs = {{150, 2}, {-0.3 / 3600, 0, 0, 0, 0.3 / 3600, 0}};  // of scene coordinates
  std::vector<Supernova> supernovae;
  // Whether the seeing blurs galaxies, as it must where two images are subtracted. Otherwise their pixels
  // follow from the formula alone.
  bool blurs_galaxies = false;
};

struct SceneOptions {
  double stars_per_megapixel = 300;
  double faintest = 60, brightest = 10000;  // ADU/s; faint stars are the more common
  double galaxies_per_megapixel = 8;
  double margin = 128;    // pixels around the frame that are filled too, for dithers
  double separation = 0;  // least pixels between two sources, for tests that measure them
};

Scene RandomScene(int width, int height, std::uint64_t seed, const SceneOptions& options = {});

// How one exposure sees the scene.
struct View {
  Affine to_scene;                         // from distortion-free pixels
  const Distortion* distortion = nullptr;  // null for none
  double hours = 0;                        // since kEpoch
  double fwhm = 3;                         // pixels, along the minor axis
  double elongation = 1;                   // major over minor axis
  double elongation_angle = 0;             // degrees from the detector's +x, anticlockwise
  double transparency = 1;

  Point ToScene(Point pixel) const { return to_scene(distortion ? (*distortion)(pixel) : pixel); }
  Point ToPixel(Point in_scene) const;
};

// Adds the sources' surface brightness, in ADU/s, to `light`.
void Render(const Scene& scene, const View& view, const Image<float>& light);

}  // namespace nightjar::simulator
