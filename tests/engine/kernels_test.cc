// The operations that each back end does in its own way, against short references in double precision.
#include <complex>
#include <numbers>

#include "client/cli/simulator/random.h"
#include "pipeline/backend/errors.h"
#include "pipeline/statistics/fitting.h"
#include "pipeline/statistics/levels.h"
#include "tests/engine/on_each_device.h"

namespace nightjar {
namespace {

class Kernels : public OnEachDevice {
 protected:
  static std::vector<float> Normal(Size size, float mean, float sigma) {
    std::vector<float> values(size.area());
    simulator::Random(size.area()).FillNormal(values);
    for (float& value : values) value = mean + sigma * value;
    return values;
  }
};
NIGHTJAR_ON_EACH_DEVICE(Kernels);

TEST_P(Kernels, ImageMediansAreExactWithNegativesTiesAndNan) {
  for (const Size size : {Size{1, 1}, Size{7, 1}, Size{333, 211}}) {
    std::vector<std::vector<float>> images = {Normal(size, 0, 1), Normal(size, 1000, 30),
                                              Normal(size, -5, 2)};
    for (float& value : images[2]) value = std::round(value);
    for (std::size_t k = 3; k < size.area(); k += 5) images[1][k] = k % 2 == 0 ? kNan : kInfinity;
    std::vector<Plane<float>> planes;
    for (const std::vector<float>& image : images) planes.push_back(backend().Table(image.data(), size));
    planes.push_back(backend().Table(std::vector<float>(size.area(), kNan).data(), size));
    const std::vector<float> found = MediansOf(backend(), planes);
    for (std::size_t k = 0; k < images.size(); ++k) {
      std::erase_if(images[k], [](float value) { return !std::isfinite(value); });
      std::sort(images[k].begin(), images[k].end());
      EXPECT_EQ(found[k], images[k][images[k].size() / 2]);
    }
    EXPECT_TRUE(std::isnan(found[3]));
  }
}

TEST_P(Kernels, LineMediansAreExactForRowsAndColumns) {
  const Size size{2101, 12};
  std::vector<float> image = Normal(size, 3, 10);
  for (std::size_t k = 0; k < image.size(); ++k)
    image[k] = k % 17 == 0 ? kNan : k % 3 == 0 ? std::round(image[k]) : image[k];
  const auto plane = backend().Table(image.data(), size);
  for (const bool columns : {false, true}) {
    const auto medians = backend().New<float>({columns ? size.width : size.height, 1});
    backend().Run(LineMedians{plane, {}, columns, medians.data()});
    const Image<float> found = backend().Download(medians).Get();
    for (int line = 0; line < found.width; ++line) {
      std::vector<double> values;
      for (int k = 0; k < (columns ? size.height : size.width); ++k)
        values.push_back(image[columns ? k * size.width + line : line * size.width + k]);
      ASSERT_NEAR(found(line, 0), Median(values), 1e-5) << line;
    }
  }
}

TEST_P(Kernels, CellsIgnoreStarsAndTellNoiseFromGradients) {
  const Size size{403, 301};
  std::vector<float> image = Normal(size, 500, 4);
  for (std::size_t k = 0; k < image.size(); ++k)
    image[k] += k % 41 == 0 ? 900.f : k % 43 == 0 ? kNan : 0.2f * static_cast<float>(k % size.width);
  const Image<CellLevel> cells =
      StartMeasuringCells(backend(), backend().Table(image.data(), size), {3, 2}).Get();
  for (int k = 0; k < 6; ++k) {
    const CellLevel cell = cells(k % 3, k / 3);
    EXPECT_NEAR(cell.mean, 500 + 0.2 * (k % 3 + 0.5) * 403 / 3, 0.35);
    EXPECT_NEAR(cell.noise, 4, 0.15);
    EXPECT_NEAR(cell.spread, std::hypot(4, 0.2 * 134 / std::sqrt(12)), 0.3);
  }
}

TEST_P(Kernels, TheFftMatchesItsDefinitionAndComesBack) {
  const Size size{40, 24};
  const std::vector<float> image = Normal(size, 0, 1);
  const auto spectrum = backend().New<Complex>({21, 24}), spent = backend().New<Complex>({21, 24});
  const auto plane = backend().Table(image.data(), size), back = backend().New<float>(size);
  for (const auto& out : {spectrum, spent}) backend().Run(ForwardFft{size, plane.data(), out.data()});
  backend().Run(InverseFft{size, spent.data(), back.data()});
  std::complex<double> expected;
  for (int y = 0; y < 24; ++y) {
    for (int x = 0; x < 40; ++x)
      expected +=
          std::polar(1.0, -2 * std::numbers::pi * (3 * x / 40.0 + 17 * y / 24.0)) * double{image[y * 40 + x]};
  }
  const Complex found = backend().Download(spectrum).Get()(3, 17);
  EXPECT_NEAR(found.real, expected.real(), 1e-3);
  EXPECT_NEAR(found.imaginary, expected.imag(), 1e-3);
  EXPECT_NEAR(backend().Download(back).Get()(7, 5) / (40 * 24), image[5 * 40 + 7], 1e-5);
}

TEST_P(Kernels, APrefetchIsNotMistakenForLaterPixelsAtItsAddress) {
  std::vector<float> slot(64, 1);
  const auto bytes = std::as_bytes(std::span(slot));
  device().Prefetch({std::make_shared<int>(), bytes});
  backend().Download(backend().Zeros<float>({1, 1})).Get();
  std::fill(slot.begin(), slot.end(), 2);
  const auto uploaded = backend().Upload({std::make_shared<int>(), bytes});
  const auto copy = backend().New<float>({64, 1});
  backend().Run(Paste<float>{{reinterpret_cast<const float*>(uploaded.get()), 64, 1}, 0, 0, copy});
  EXPECT_EQ(backend().Download(copy).Get()(63, 0), 2);
}

// compute-sanitizer reports the failed call, so its runs leave this one out.
TEST_P(Kernels, RunningOutOfMemoryIsAnErrorThatPasses) {
  const absl::Status status = CatchingDeviceErrors([&] {
    backend().New<float>({1 << 24, 1 << 24});
    return absl::OkStatus();
  });
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_EQ(backend().Download(backend().Zeros<float>({4, 4})).Get()(3, 3), 0);
}

}  // namespace
}  // namespace nightjar
