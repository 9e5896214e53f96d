#include "pipeline/frame/pixels.h"

#include <cmath>

#include "pipeline/base/bytes.h"
#include "pipeline/base/vectorised.h"
#include "pipeline/frame/stored_type.h"

namespace nightjar {
namespace {

// Calls `visit` with the index and scaled value of each pixel of one row, NaN where it is undefined.
template <class Visit>
void VisitRow(const RawImage& image, std::size_t row, Visit visit) {
  WithStoredType(image.type, [&]<class T>(T) {
    const std::byte* const start = image.pixels.bytes.data() + row * image.width * sizeof(T);
    for (int x = 0; x < image.width; ++x) {
      const T stored = Load<T>(start + x * sizeof(T), image.big_endian);
      bool defined = true;
      if constexpr (std::is_floating_point_v<T>) {
        defined = std::isfinite(stored);
      } else {
        defined = image.blank != static_cast<std::int64_t>(stored);
      }
      if constexpr (std::is_same_v<T, std::int64_t>) {
        // Unsigned 64-bit pixels have an offset of 2^63, beside which a double loses the units.
        visit(x, defined ? static_cast<double>(image.bzero + image.bscale * static_cast<long double>(stored))
                         : NAN);
      } else {
        visit(x, defined ? image.bzero + image.bscale * stored : NAN);
      }
    }
  });
}

// What VisitRow gives for FITS floats without a scale, as in all products, in a loop that can be vectorised.
void CopyFloats(const std::byte* from, std::span<float> to) {
  float* const out = to.data();
  const std::size_t count = to.size();
#pragma omp simd
  for (std::size_t k = 0; k < count; ++k) {
    const float value = Load<float>(from + k * sizeof(float)) + 0.0F;  // as BZERO does, it makes 0 of -0
    out[k] = std::abs(value) < INFINITY ? value : NAN;
  }
}

}  // namespace

Image<float> ToFloat(const RawImage& image, int plane) {
  Image<float> out(image.width, image.height);
  if (image.type == PixelType::kFloat32 && image.big_endian && image.bscale == 1 && image.bzero == 0) {
    const std::byte* const from = image.pixels.bytes.data() + plane * out.pixels().size_bytes();
    Vectorised([&] { CopyFloats(from, out.pixels()); });
    return out;
  }
  for (int y = 0; y < image.height; ++y) {
    VisitRow(image, static_cast<std::size_t>(plane) * image.height + y,
             [&](int x, double value) { out(x, y) = static_cast<float>(value); });
  }
  return out;
}

std::optional<double> MeanOf(const RawImage& image) {
  double total = 0;
  std::size_t count = 0;
  for (std::size_t row = 0; row < static_cast<std::size_t>(image.planes) * image.height; ++row) {
    double sum = 0;  // by rows, to keep rounding small
    VisitRow(image, row, [&](int, double value) {
      if (std::isnan(value)) return;
      sum += value;
      ++count;
    });
    total += sum;
  }
  if (count == 0) return std::nullopt;
  return total / static_cast<double>(count);
}

}  // namespace nightjar
