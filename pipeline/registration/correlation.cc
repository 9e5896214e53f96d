#include "pipeline/registration/correlation.h"

#include <algorithm>
#include <bit>

namespace nightjar {
namespace {

constexpr int kLargestSide = 1024;
constexpr Size kPeakGrid{16, 16};

// 2^n, 3 * 2^n or 5 * 2^n, which both FFT libraries are quick at.
int QuickLength(int least) {
  const int step = static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(least, 32)))) / 8;
  const int steps = std::max(DivideUp(least, step), 5);
  return step * (steps == 7 ? 8 : steps);
}

}  // namespace

FourierTransform FourierTransformOf(Backend& backend, In<float> image, double noise) {
  const StepScope step(backend, Step::kRegister);
  const int bin = DivideUp(std::max(image.width, image.height), kLargestSide);
  const Size size{QuickLength(DivideUp(image.width, bin)), QuickLength(DivideUp(image.height, bin))};
  const auto sources = backend.New<float>(size);
  backend.Run(IsolateSources{image, bin, static_cast<float>(noise), sources});
  FourierTransform fourier{backend.New<Complex>({size.width / 2 + 1, size.height}), size, bin, sources};
  backend.Run(ForwardFft{size, sources.data(), fourier.values.data()});
  return fourier;
}

Pending<CorrelationPeak> StartCorrelating(Backend& backend, const FourierTransform& reference,
                                          const FourierTransform& subject) {
  const StepScope step(backend, Step::kRegister);
  const auto product = backend.New<Complex>(reference.values.size);
  backend.Run(MultiplySpectra{reference.values.data(), subject.values.data(), product});
  const auto surface = backend.New<float>(reference.size);
  backend.Run(InverseFft{reference.size, product.data(), surface.data()});
  backend.Run(TrimZeroShift{surface});
  const auto cells = backend.Zeros<CellPeak>(kPeakGrid);
  backend.Run(FindCorrelationPeaks{surface, {cells.data(), kPeakGrid}});
  const auto peaks = backend.New<CorrelationPeak>(kPeakGrid);
  backend.Run(CentreCorrelationPeaks{surface, cells.data(), peaks});
  return backend.Download(peaks);
}

std::optional<Point> ShiftFrom(const Image<CorrelationPeak>& peaks, const FourierTransform& reference,
                               Point guess) {
  const std::span<const CorrelationPeak> all = peaks.pixels();
  const CorrelationPeak best =
      *std::max_element(all.begin(), all.end(), [](auto a, auto b) { return a.height < b.height; });
  const double width = reference.size.width, height = reference.size.height;
  float rival = 0;
  for (const CorrelationPeak& peak : all) {
    if (!(peak.height > rival)) continue;
    // Noise puts small peaks on the top of a broad one.
    const bool apart =
        std::hypot(std::remainder(peak.x - best.x, width), std::remainder(peak.y - best.y, height)) > 6;
    if (apart) rival = peak.height;
  }
  // The inverse transform is not normalised. Below this, the peak is two noisy pixels that happen to meet.
  const double least = 0.5 * width * height;
  if (!(best.height > 1.6 * rival && best.height > least)) return std::nullopt;
  const int bin = reference.bin;
  return Point{guess.x + std::remainder(bin * best.x - guess.x, bin * width),
               guess.y + std::remainder(bin * best.y - guess.y, bin * height)};
}

}  // namespace nightjar
