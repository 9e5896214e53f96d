#include "pipeline/frame/pixels.h"

#include <cmath>

#include "pipeline/base/bytes.h"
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

}  // namespace

Image<float> ToFloat(const RawImage& image, int plane) {
  Image<float> out(image.width, image.height);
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
