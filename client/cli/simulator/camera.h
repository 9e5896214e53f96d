// A detector with known faults, and exposures taken with it. The same seeds give the same pixels.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/simulator/frame.h"
#include "client/cli/simulator/scene.h"

namespace nightjar::simulator {

// The defaults are a perfect detector, but for its noise. Zero turns each effect off.
struct CameraOptions {
  std::string name = "SIMCAM";  // INSTRUME, and the detector's name
  std::uint64_t seed = 1;
  int width = 512, height = 512;  // pixels, without the overscan
  bool infrared = false;

  double gain = 2;            // e/ADU
  double read_noise = 8;      // e
  bool noise = true;          // photon and read noise, drawn as one Gaussian
  double saturation = 60000;  // raw ADU, where the response ends

  double bias = 0;          // ADU
  double bias_pattern = 0;  // ADU, RMS from column to column
  double bias_drift = 0;    // ADU, RMS from frame to frame
  int overscan = 0;         // columns

  double dark_current = 0;  // ADU/s
  double hot_pixels = 0;    // share of the pixels; they gain 20 to 500 ADU/s
  double dead_pixels = 0;   // share of the pixels; they see no light
  double vignetting = 0;    // share of the light lost in the corners
  double flat_scatter = 0;  // RMS response from pixel to pixel
  double fringes = 0;       // amplitude, as a share of the night sky

  // [c1, c2, ...]: true ADU = c1 v + c2 v^2 + ..., for v the raw value less the overscan.
  std::vector<double> linearity;
  std::shared_ptr<const Distortion> distortion;  // the header has it only beside a WCS
  // Makes it a colour camera, whose four pixels of each RGGB cell get these shares of the light.
  std::optional<std::array<float, 4>> bayer_response;
  // Makes it one of several detectors of the camera `name`. It goes into CCDNUM, and the frames' names.
  std::string detector;
};

// Cameras with every fault of their kind, but without non-linearity and distortion.
CameraOptions InfraredCamera(int width, int height, std::uint64_t seed = 1);
CameraOptions CcdCamera(int width, int height, std::uint64_t seed = 1);

// Terms of second to `order`th order that move the frame's edges by about `pixels`.
std::shared_ptr<const Distortion> RandomDistortion(int width, int height, int order, double pixels,
                                                   std::uint64_t seed = 1);

// A satellite's trail, on the line through two detector pixels.
struct Trail {
  Point from, to;
  double peak = 30;  // ADU/s
};

struct Exposure {
  int number = 0;  // names the frame and seeds its noise, so give each exposure its own
  FrameType type = FrameType::kScience;
  double seconds = 10;
  absl::Time start = kEpoch;
  std::string filter = "R";
  std::string target = "Field";  // calibration frames are named after their type

  Point shift;          // the frame's centre sees this far from where it would in scene coordinates
  double rotation = 0;  // degrees, anticlockwise, from the frame to the scene about that centre

  double fwhm = 3;              // pixels, along the minor axis
  double elongation = 1;        // major over minor axis
  double elongation_angle = 0;  // degrees from +x, anticlockwise
  double transparency = 1;

  double sky = 100;    // ADU/s; of a flat, the lamp; biases and darks see none
  Point sky_gradient;  // share of the sky by which it changes across the frame

  int cosmic_rays = 0;  // tracks of one to six pixels
  std::optional<Trail> trail;

  // With a value, the header has a WCS that is wrong by so many pixels; {0, 0} gives a true one.
  std::optional<Point> wcs_error;
  std::vector<Keyword> keywords;  // added to the header, in place of those of the same name; not in `info`
  std::uint32_t noise_seed = 0;   // gives the same number other noise and cosmic rays

  std::string name() const;  // "frame0016.fits"
};

// Its const methods may be called from several threads.
class Camera {
 public:
  explicit Camera(CameraOptions options);

  Frame Expose(const Scene& scene, const Exposure& exposure) const;

  // "frame0016.fits", or "frame0016_CCD2.fits" for one of several detectors.
  std::string NameOf(const Exposure& exposure) const;

  // The truth.
  View ViewOf(const Exposure& exposure) const;
  // ADU/s of sky, fringes, sources and trail, before the flat field.
  Image<float> Light(const Scene& scene, const Exposure& exposure) const;
  const CameraOptions& options() const { return options_; }
  const Image<float>& flat() const { return flat_; }  // has a median of 1
  const std::vector<Pixel>& hot_pixels() const { return hot_pixels_; }
  const std::vector<Pixel>& dead_pixels() const { return dead_pixels_; }

 private:
  Image<std::uint16_t> ReadOut(const Image<float>& light, const Exposure& exposure,
                               const std::vector<CosmicRayHit>& hits) const;
  FrameInfo InfoOf(const Scene& scene, const Exposure& exposure) const;

  CameraOptions options_;
  Image<float> flat_, dark_rate_, fringes_;
  std::vector<float> bias_pattern_;  // ADU, by column
  std::vector<float> response_;      // raw ADU at even steps of true ADU; empty for a linear detector
  std::vector<Pixel> hot_pixels_, dead_pixels_;
};

}  // namespace nightjar::simulator
