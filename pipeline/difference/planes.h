// Small jobs on planes that the steps of a subtraction share.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/detector/detector.h"
#include "pipeline/kernels/subtraction.h"

namespace nightjar::difference {

// Pixels. Kernels and filters end here, however wide the stars are.
inline constexpr int kLargestRadius = 48;

// The size of an image that Pad has made ready for Correlate.
Size PaddedSize(Size image, int radius);

// As Correlate, with 0 for what is undefined. `kernels` are as there.
Plane<float> Correlated(Backend& backend, In<float> image, In<float> kernels, int radius);
// The same with one square kernel.
Plane<float> Correlated(Backend& backend, In<float> image, const Image<float>& kernel);

Plane<float> Duplicate(Backend& backend, In<float> image);

// The nodes of a NodeGrid that follows `map` over an image.
Image<Node> NodesOf(Size image, const std::function<Point(Point)>& map);

// Takes a smooth surface out, which leaves even a large galaxy whole. Waits for the device.
void RemoveSky(Backend& backend, const Plane<float>& image);

// An image's sky noise as a star meets it.
struct SkyNoise {
  double variance;          // of the white noise that would do as much
  double factor;            // that, over what the variance plane says; NaN without one
  Image<CellLevel> stated;  // that plane's cells, as StartMeasuringVariance gives them; empty without one
};

// Resampling lowers each pixel's variance, but hardly that of a mean over `bin` x `bin` pixels. Waits for the
// device.
SkyNoise MeasureSkyNoise(Backend& backend, const FramePlanes& planes, int bin);

// For MedianOf.
Pending<CellLevel> StartMeasuringVariance(Backend& backend, In<float> variance);

// One square of an image, addressed from its middle.
template <class T>
struct Patch {
  const T* middle;
  int half;

  T operator()(int dx, int dy) const { return middle[dy * (2 * half + 1) + dx]; }
};

// By the six-point cubic, which needs three pixels on each side.
double Interpolate(Patch<float> patch, Point offset);

// Where at most `reach` steps from the middle lead, uphill from a positive value and else downhill.
Corner TopOf(Patch<float> patch, int reach);

// Squares that are on their way from the device.
template <class T>
class Patches {
 public:
  explicit Patches(Pending<T> squares) : squares_(std::move(squares)) {}

  // Waits for the device. The patch lasts as long as this object.
  Patch<T> operator[](std::size_t index) {
    const Image<T>& all = squares_.Get();
    return {&all(all.width / 2, static_cast<int>(index) * all.width + all.width / 2), all.width / 2};
  }

 private:
  Pending<T> squares_;
};

// Far outside any image for a place that is undefined.
Corner NearestPixel(Point place);

// Cuts the same squares, about the nearest pixels to some places, out of several planes.
class Cutter {
 public:
  // There is at least one place.
  Cutter(Backend& backend, std::span<const Point> places, int half);

  Patches<float> Cut(const Plane<float>& image) const;  // NaN outside the image
  Patches<Flags> Cut(const Plane<Flags>& flags) const;

 private:
  Backend* backend_;
  Plane<Corner> corners_;
  Size size_;
};

std::vector<Point> PlacesOf(std::span<const PointSource> stars);

// The lowest corners of those squares, on the device.
Plane<Corner> CornersAround(Backend& backend, std::span<const Point> places, int half);

Image<float> CopyOf(Patch<float> patch);

}  // namespace nightjar::difference
