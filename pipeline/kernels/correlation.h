// Cross-correlation of two frames by FFT.
#pragma once

#include "pipeline/kernels/sorting.h"
#include "pipeline/kernels/stars.h"

namespace nightjar {

struct alignas(8) Complex {
  float real, imaginary;
};

// Unnormalised transforms between `size` reals and size.height rows of size.width / 2 + 1 complex values.
// Each back end has its own. The inverse overwrites its input.
struct ForwardFft {
  Size size;
  const float* image;
  Complex* spectrum;
};

struct InverseFft {
  Size size;
  Complex* spectrum;
  float* image;
};

// Bins a sky-subtracted frame and keeps only its sources, so that faint fixed patterns and hot pixels,
// which would all agree on a shift of zero, have no say. The root keeps one bright star from having all.
struct IsolateSources {
  static constexpr int kPixelsPerThread = 1;

  In<float> image;
  int bin;
  float noise;     // of one pixel
  Out<float> out;  // padded with zeros

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    float sum = 0;
    for (int y = row * bin; y < Min((row + 1) * bin, image.height); ++y) {
      for (int x = column * bin; x < Min((column + 1) * bin, image.width); ++x) {
        const float value = Or(image(x, y), 0.f);
        sum += value > 4 * noise ? Min(value, 4 * Support(x, y)) : value;
      }
    }
    const float significance = Max(sum / (noise * static_cast<float>(bin)) - 3, 0.f);
    out(column, row) = sqrtf(significance + 4) - 2;
  }

  // A star lights its neighbours both across and along, and a hot pixel or a bad column does not.
  NIGHTJAR_HD float Support(int x, int y) const {
    const Around at = Around::Mirrored(x, y, 1, image.size());
    const float across = Max(Or(image(at.left, y), 0.f), Or(image(at.right, y), 0.f));
    const float along = Max(Or(image(x, at.below), 0.f), Or(image(x, at.above), 0.f));
    return Max(Min(across, along) - noise, 0.f);
  }
};

// product = reference times the conjugate of subject
struct MultiplySpectra {
  const Complex* reference;
  const Complex* subject;
  Out<Complex> product;

  NIGHTJAR_HD Size extent() const { return product.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const Complex a = reference[y * product.width + x], b = subject[y * product.width + x];
    product(x, y) = {a.real * b.real + a.imaginary * b.imaginary,
                     a.imaginary * b.real - a.real * b.imaginary};
  }
};

NIGHTJAR_HD float Wrapped(In<float> image, int x, int y) {
  return image((x + image.width) % image.width, (y + image.height) % image.height);
}

// A pattern that changes from pixel to pixel, such as an uncorrected flat, matches itself at a shift of
// exactly zero and at no other. This lowers that one value to what its neighbours suggest.
struct TrimZeroShift {
  Out<float> surface;

  NIGHTJAR_HD Size extent() const { return {1, 1}; }
  NIGHTJAR_HD void operator()(int, int) const {
    const int left = surface.width - 1, below = surface.height - 1;
    const float sides = surface(1, 0) + surface(left, 0) + surface(0, 1) + surface(0, below);
    const float corners = surface(1, 1) + surface(left, 1) + surface(1, below) + surface(left, below);
    surface(0, 0) = Min(surface(0, 0), 0.6f * sides - 0.3f * corners);
  }
};

struct FindCorrelationPeaks {
  In<float> surface;
  PeakGrid peaks;

  NIGHTJAR_HD Size extent() const { return surface.size(); }
  NIGHTJAR_HD bool Test(Around at) const {
    float values[9];
    at.Gather(surface, values);
    float highest = 0;
    NIGHTJAR_UNROLL
    for (const float value : values) highest = Max(highest, value);
    return (values[4] > 0) & (values[4] >= highest);
  }
  NIGHTJAR_HD void Found(int x, int y) const {
    const float own = surface(x, y);
    // Most are ripples below what the cell already has, which spares the atomic operations.
    if (own < peaks.HeightSoFar(x, y, extent())) return;
    for (int k = 0; k < 9; ++k) {
      const float other = Wrapped(surface, x + k % 3 - 1, y + k / 3 - 1);
      if (k < 4 ? other >= own : other > own) return;
    }
    peaks.Offer(x, y, extent(), own);
  }
};

struct CorrelationPeak {
  float x, y, height;
};

// Fits a Gaussian through each cell's peak and its neighbours.
struct CentreCorrelationPeaks {
  In<float> surface;
  const CellPeak* cells;
  Out<CorrelationPeak> peaks;

  NIGHTJAR_HD Size extent() const { return peaks.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const CellPeak cell = cells[row * peaks.width + column];
    const int x = cell.x(surface.width), y = cell.y(surface.width);
    const float top = cell.height();
    peaks(column, row) = {
        static_cast<float>(x) + Offset(Wrapped(surface, x - 1, y), top, Wrapped(surface, x + 1, y)),
        static_cast<float>(y) + Offset(Wrapped(surface, x, y - 1), top, Wrapped(surface, x, y + 1)), top};
  }

  NIGHTJAR_HD static float Offset(float before, float top, float after) {
    if (!(top > 0)) return 0;
    const float a = logf(Max(before / top, 0.01f)), b = logf(Max(after / top, 0.01f));
    return a + b < 0 ? 0.5f * (a - b) / (a + b) : 0.f;
  }
};

using CorrelationOperations =
    Operations<IsolateSources, MultiplySpectra, TrimZeroShift, FindCorrelationPeaks, CentreCorrelationPeaks>;

}  // namespace nightjar
