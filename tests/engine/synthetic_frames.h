// Frames whose every pixel a test gives by a formula, so that the truth needs no simulator.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>

#include "client/cli/simulator/random.h"
#include "client/cli/simulator/scene.h"
#include "pipeline/imaging/observation.h"
#include "pipeline/steps/calibrate.h"

namespace nightjar::synthetic {

using Pixels = std::function<double(int x, int y)>;
using Reads = std::function<double(int x, int y, int plane)>;

inline constexpr Size kSize{67, 64};

inline Pixels Constant(double value) {
  return [value](int, int) { return value; };
}

// The same for the same pixel, between -1 and 1.
inline double Pattern(int x, int y, int seed = 0) {
  return simulator::Random(seed, x * 4096 + y).Uniform(-1, 1);
}

template <class Stored>
void AppendAs(double value, bool big_endian, std::vector<std::byte>& bytes) {
  const Stored stored = static_cast<Stored>(value);
  bytes.resize(bytes.size() + sizeof stored);
  std::memcpy(&bytes[bytes.size() - sizeof stored], &stored, sizeof stored);
  if (big_endian) std::reverse(bytes.end() - sizeof stored, bytes.end());
}

inline RawImage Store(Size size, int planes, const Reads& reads, PixelType type = PixelType::kFloat32,
                      bool big_endian = false) {
  constexpr void (*kAppenders[])(double, bool, std::vector<std::byte>&) = {
      AppendAs<std::uint8_t>,  AppendAs<std::int16_t>, AppendAs<std::uint16_t>, AppendAs<std::int32_t>,
      AppendAs<std::uint32_t>, AppendAs<std::int64_t>, AppendAs<float>,         AppendAs<double>};
  std::vector<std::byte> bytes;
  for (int plane = 0; plane < planes; ++plane) {
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x)
        kAppenders[static_cast<int>(type)](reads(x, y, plane), big_endian, bytes);
    }
  }
  return {type, big_endian, size.width, size.height, planes, 1, 0, {}, SharedBytes::Own(std::move(bytes))};
}

// One amplifier with 2 e/ADU, 8 e of read noise, and saturation at 60,000 ADU.
inline RawFrame FrameOf(FrameType type, double seconds, const RawImage& image) {
  RawFrame frame{.info = {.type = type, .width = image.width, .height = image.height, .exposure = seconds}};
  frame.images = {image};
  frame.amplifiers = {
      {.data = {0, 0, image.width, image.height}, .gain = 2, .read_noise = 8, .saturation = 60000}};
  return frame;
}

inline RawFrame FrameOf(FrameType type, double seconds, const Pixels& pixels, Size size = kSize) {
  return FrameOf(type, seconds, Store(size, 1, [&](int x, int y, int) { return pixels(x, y); }));
}

// `pixels` on top of `level`, with 16 columns of that level alone on the right.
inline RawFrame WithOverscan(FrameType type, double seconds, const Pixels& pixels, const Pixels& level) {
  RawFrame frame =
      FrameOf(type, seconds, [&](int x, int y) { return level(x, y) + (x < kSize.width ? pixels(x, y) : 0); },
              {kSize.width + 16, kSize.height});
  frame.info.width = frame.amplifiers[0].data.width = kSize.width;
  frame.amplifiers[0].overscan = {kSize.width, 0, 16, kSize.height};
  return frame;
}

inline RawFrame AsMaster(RawFrame frame) {
  frame.info.is_master = true;
  return frame;
}

// Infinite where only one of the two is NaN.
inline double WorstError(const Image<float>& image, const Pixels& truth) {
  double worst = image.empty() ? INFINITY : 0;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const double expected = truth(x, y), error = std::abs(image(x, y) - expected);
      if (std::isnan(expected) != std::isnan(image(x, y))) return INFINITY;
      if (error > worst) worst = error;
    }
  }
  return worst;
}

// The mean squared error over the variance that the product claims: 1 when that is right.
inline double ScatterOverVariance(const Product& product, const Pixels& truth) {
  double sum = 0, count = 0;
  for (int y = 0; y < product.science.height; ++y) {
    for (int x = 0; x < product.science.width; ++x) {
      if (product.flags(x, y) != 0) continue;
      sum += std::pow(product.science(x, y) - truth(x, y), 2) / product.variance(x, y), count += 1;
    }
  }
  return sum / count;
}

inline std::string TextOf(const Product& product, const std::string& keyword) {
  for (const Keyword& card : product.keywords) {
    if (card.name == keyword) return std::get<std::string>(card.value);
  }
  return "";
}

inline auto HasLine(const std::string& part) {
  return testing::Contains(testing::HasSubstr(part));
}

// One detector. Its frames are named f0, f1, ... and taken a minute apart, unless they say otherwise.
class Detector {
 public:
  // The recipe leaves the calibrated pixels as they are.
  explicit Detector(Device& device) : library(device), device_(device) {
    recipe.sky_method = SkyMethod::kOff, recipe.registration = RegistrationMethod::kOff;
    recipe.cosmic_rays = recipe.reject_outliers = false;
  }

  StoredFrame Keep(RawFrame frame) {
    if (frame.info.name.empty()) frame.info.name = fmt::format("f{}", count_);
    if (!frame.info.start) frame.info.start = simulator::kEpoch + absl::Minutes(count_);
    ++count_;
    const auto raw = std::make_shared<const RawFrame>(std::move(frame));
    return {raw->info.name, raw->info, [raw] { return raw; }};
  }

  FrameResult Add(RawFrame frame, bool preferred = false) {
    const StoredFrame stored = Keep(std::move(frame));
    return library.Add(stored, stored.load().value(), recipe, preferred).value();
  }

  // The first step alone. The history has the warnings.
  absl::StatusOr<Product> TryToCalibrate(RawFrame frame) {
    Backend& backend = device_.backend();
    const absl::StatusOr<Reduction> done =
        CalibrateFrame({backend, library.masters(), recipe}, *Keep(std::move(frame)).load().value());
    if (!done.ok()) return done.status();
    return Product{.science = backend.Download(done->planes.science).Get(),
                   .variance = backend.Download(done->planes.variance).Get(),
                   .flags = backend.Download(done->planes.flags).Get(),
                   .keywords = done->masters->keywords,
                   .history = done->warnings};
  }
  Product Calibrate(RawFrame frame) { return TryToCalibrate(std::move(frame)).value(); }

  // The whole chain: the reduced frames in order of time, and then the stack.
  std::vector<Product> Reduce(const std::vector<RawFrame>& frames) {
    Observation observation(device_, library, recipe);
    for (const RawFrame& frame : frames) observation.Enlist(Keep(frame));
    std::vector<Product> products;
    const FinishOptions options{[&](const FrameResult&, Product product) {
                                  products.push_back(std::move(product));
                                  return absl::OkStatus();
                                },
                                [&](FinishedStack stack) { products.push_back(std::move(stack.product)); }};
    EXPECT_TRUE(observation.Finish(options)->RunToEnd().ok());
    return products;
  }

  // `adu` with the photon and read noise of FrameOf's amplifier, drawn anew at each call.
  Pixels Noisy(const Pixels& adu, double gain = 2) {
    return [this, adu, gain](int x, int y) {
      const double mean = adu(x, y);
      return random.Normal(mean, std::sqrt(mean / gain + 64 / (gain * gain)));
    };
  }

  CalibrationLibrary library;
  Recipe recipe;
  simulator::Random random{11};

 private:
  Device& device_;
  int count_ = 0;
};

}  // namespace nightjar::synthetic
