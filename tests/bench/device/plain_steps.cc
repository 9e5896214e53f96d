// The steps that run on frames of plain noise, each checked against double precision on the host.
#include <fmt/core.h>

#include <algorithm>

#include "client/cli/simulator/random.h"
#include "pipeline/combine/planes.h"
#include "pipeline/stacking/deep_model.h"
#include "pipeline/statistics/fitting.h"
#include "pipeline/steps/cosmic_rays.h"
#include "tests/bench/device/bench.h"

namespace nightjar::bench {
namespace {

constexpr float kLevel = 1000, kNoise = 30;

struct NoiseFrames {
  std::vector<Image<float>> host;
  std::vector<Plane<float>> device;

  explicit NoiseFrames(const Bench& bench) {
    for (int k = 0; k < 23; ++k) {
      const Image<float>& image = host.emplace_back(bench.size().width, bench.size().height);
      simulator::Random(1, k).FillNormal(image.pixels());
      for (float& value : image.pixels()) value = kLevel + kNoise * value;
      device.push_back(bench.backend().Table(image.pixels().data(), bench.size()));
    }
  }
};

template <class Expected>
std::string CheckPixels(const Bench& bench, const Plane<float>& plane, double tolerance, Expected expected) {
  const Image<float> found = bench.Fetch(plane);
  for (const auto& [x, y] : bench.Probes()) {
    if (std::string fault = Compare("a pixel", found(x, y), expected(x, y), tolerance); !fault.empty())
      return fault;
  }
  return "";
}

float UpperMedian(const Image<float>& image) {
  std::vector<float> values(image.pixels().begin(), image.pixels().end());
  std::nth_element(values.begin(), values.begin() + std::ssize(values) / 2, values.end());
  return values[values.size() / 2];
}

void MeasureLinearity(Bench& bench, const NoiseFrames& frames) {
  const Size size = bench.size();
  const RawImage image{.type = PixelType::kFloat32, .width = size.width, .height = size.height};
  const double c[] = {1, 1e-6, 1e-11};
  const Section section{
      image, reinterpret_cast<const std::byte*>(frames.device[0].data()), {0, 0, size.width, size.height}};
  Plane<float> linear;
  const auto run = [&] {
    const StepScope step(bench.backend(), Step::kCalibrate);
    linear = DecodeSection(bench.backend(), section, {.linearity = c});
  };
  const auto expected = [&](int x, int y) {
    const double v = frames.host[0](x, y);
    return c[0] * v + c[1] * v * v + c[2] * v * v * v;
  };
  bench.Measure({"linearity_order3", 8, true, [&] { linear = {}; }, run,
                 [&] { return CheckPixels(bench, linear, 1e-3, expected); }});
}

void MeasureTransform(Bench& bench) {
  const auto distortion = simulator::RandomDistortion(bench.size().width, bench.size().height, 5, 1);
  PixelMap map;
  const auto run = [&] {
    const StepScope step(bench.backend(), Step::kReject);
    map = MapOf(bench.backend(), bench.size(), distortion.get(), {});
  };
  const auto check = [&] {
    return CheckPixels(bench, map.x, 2e-3,
                       [&](double x, double y) {
                         return (*distortion)({x, y}).x;
                       }) +
           CheckPixels(bench, map.y, 2e-3, [&](double x, double y) {
             return (*distortion)({x, y}).y;
           });
  };
  bench.Measure({"transform_order5", 8, true, [&] { map = {}; }, run, check});
}

void MeasureMedians(Bench& bench, const NoiseFrames& frames) {
  Backend& backend = bench.backend();
  const auto median = backend.New<float>({1, 1});
  const auto select = [&] {
    const StepScope step(backend, Step::kCalibrate);
    backend.Run(ImageMedians{{frames.device[0].data()}, 1, bench.size().area(), median.data()});
  };
  bench.Measure({"median_frame", 4, true, nullptr, select, [&] {
                   return Compare("the median", bench.Fetch(median)(0, 0), UpperMedian(frames.host[0]), 0);
                 }});

  const auto rows = backend.New<float>({bench.size().height, 1});
  const auto run = [&] {
    const StepScope step(backend, Step::kSky);
    backend.Run(LineMedians{frames.device[0], {}, false, rows.data()});
  };
  const auto check = [&] {
    const Image<float> found = bench.Fetch(rows);
    std::string fault;
    for (int y = 0; y < bench.size().height && fault.empty(); ++y) {
      const float* row = &frames.host[0](0, y);
      fault = Compare("a row's median", found(y, 0), Median({row, row + bench.size().width}), 1e-4);
    }
    return fault;
  };
  bench.Measure({"median_rows", 4, true, nullptr, run, check});
}

void MeasureCosmicRays(Bench& bench, const NoiseFrames& frames) {
  Backend& backend = bench.backend();
  const Size size = bench.size();
  const Image<float> struck(size.width, size.height);
  std::copy(frames.host[0].pixels().begin(), frames.host[0].pixels().end(), struck.pixels().begin());
  for (const auto& [x, y] : bench.Probes()) struck(x, y) += 40 * kNoise;
  const auto pristine = backend.Table(struck.pixels().data(), size);
  Reduction frame{.planes = {backend.New<float>(size), backend.New<float>(size)}};
  frame.sky_free = frame.planes.science;
  const auto prepare = [&] {
    backend.Run(Paste<float>{pristine, 0, 0, frame.planes.science});
    backend.Run(AddScaled{pristine, 1, pristine, 0, kNoise * kNoise - kLevel, frame.planes.variance});
    frame.planes.flags = backend.Zeros<Flags>(size);
  };
  const auto check = [&] {
    const Image<Flags> flags = bench.Fetch(frame.planes.flags);
    const auto flagged = std::count(flags.pixels().begin(), flags.pixels().end(), flag::kCosmicRay);
    return CheckPixels(bench, frame.planes.science, 2 * kNoise, [](int, int) { return kLevel; }) +
           (flagged > 2100 + 2e-5 * static_cast<double>(size.area())
                ? fmt::format("{} pixels are flagged", flagged)
                : "");
  };
  bench.Measure({"cosmic_rays", 10, true, prepare, [&] { RemoveCosmicRays(backend, {}, frame); }, check});
}

double ClippedMedian(std::vector<double> values, bool clip) {
  for (std::size_t before = 0; clip && before != values.size();) {
    before = values.size();
    const double centre = Median(values);
    double squares = 0;
    for (const double value : values) squares += (value - centre) * (value - centre);
    std::erase_if(values, [&](double value) {
      return std::abs(value - centre) > 3 * std::sqrt(squares / static_cast<double>(before - 1));
    });
  }
  return Median(values);
}

void MeasureCombine(Bench& bench, const NoiseFrames& frames, int count, bool by_median, bool clip) {
  Plane<float> combined;
  const auto run = [&] {
    std::vector<CombineInput> inputs;
    const std::span<const Plane<float>> planes(frames.device.data(), count);
    const std::vector<float> medians =
        by_median ? MediansOf(bench.backend(), planes) : std::vector<float>(count, 1);
    for (int k = 0; k < count; ++k) inputs.push_back({planes[k].data(), 0, 1 / medians[k]});
    combined = CombinePlanes(bench.backend(), inputs, bench.size(),
                             {{CombineMethod::kMedian, clip ? Rejection::kSigmaClip : Rejection::kNone}});
  };
  const auto check = [&] {
    std::vector<double> medians(count, 1);
    for (int k = 0; by_median && k < count; ++k) medians[k] = UpperMedian(frames.host[k]);
    return CheckPixels(bench, combined, by_median ? 1e-6 : 1e-3, [&](int x, int y) {
      std::vector<double> values;
      for (int k = 0; k < count; ++k) values.push_back(frames.host[k](x, y) / medians[k]);
      return ClippedMedian(values, clip);
    });
  };
  bench.Measure(
      {fmt::format("combine_{}_{}_{}", count, by_median ? "median" : "none", clip ? "sigclip" : "none"),
       4.0 * count * (by_median ? 2 : 1) + 4, false, [&] { combined = {}; }, run, check});
}

}  // namespace

void MeasurePlainSteps(Bench& bench) {
  const NoiseFrames frames(bench);
  MeasureLinearity(bench, frames);
  MeasureTransform(bench);
  MeasureMedians(bench, frames);
  MeasureCosmicRays(bench, frames);
  for (const int count : kFrameCounts) {
    for (const int variant : {0, 1, 2, 3})
      MeasureCombine(bench, frames, count, variant >= 2, variant % 2 == 1);
  }
}

}  // namespace nightjar::bench
