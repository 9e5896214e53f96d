#include "tests/bench/device/bench.h"

#include <fmt/core.h>

#include <chrono>
#include <cstring>

#include "pipeline/statistics/fitting.h"

namespace nightjar::bench {
namespace {

simulator::Night MakeBenchNight(Size size, bool distorted) {
  const simulator::NightOptions options{.width = size.width,
                                        .height = size.height,
                                        .frames = 23,
                                        .calibration_frames = 3,
                                        .dither = std::min(45, size.width / 16) * 1.0,
                                        .cosmic_rays = 120};
  simulator::CameraOptions camera = simulator::CameraFor(options);
  camera.linearity = {1, 1e-6, 1e-11};
  if (distorted)
    camera.distortion = simulator::RandomDistortion(size.width, size.height, 6, size.width / 400.0);
  return simulator::MakeNight(options, camera);
}

StoredFrame Pinned(Backend& backend, const simulator::Frame& frame) {
  const std::shared_ptr<RawFrame> raw = frame.Raw();
  SharedBytes& pixels = raw->images[0].pixels;
  const std::shared_ptr<std::byte> copy = backend.AllocateHost(pixels.bytes.size());
  std::memcpy(copy.get(), pixels.bytes.data(), pixels.bytes.size());
  pixels = {copy, {copy.get(), pixels.bytes.size()}};
  return {raw->info.name, raw->info, [raw] { return std::shared_ptr<const RawFrame>(raw); }};
}

}  // namespace

BenchNight::BenchNight(Backend& backend, Size size, bool distorted) : night(MakeBenchNight(size, distorted)) {
  for (const simulator::Exposure& exposure : night.calibrations)
    calibrations.push_back(Pinned(backend, night.Take(exposure)));
  for (const simulator::Exposure& exposure : night.science)
    frames.push_back(Pinned(backend, science.emplace_back(night.Take(exposure))));
}

Bench::Bench(Backend& backend, int side, int repeats, std::string filter)
    : backend_(backend), size_{side, side}, repeats_(repeats), filter_(std::move(filter)) {
  // A copy too large for any cache gives the memory's bandwidth.
  const Size large{8192, 8192};
  const auto from = backend.Zeros<float>(large), to = backend.Zeros<float>(large);
  const auto copy = [&] {
    const StepScope step(backend, Step::kCalibrate);
    backend.Run(Paste<float>{from, 0, 0, to});
  };
  bytes_per_millisecond_ =
      2.0 * sizeof(float) * static_cast<double>(large.area()) / Time({.device_timed = true, .run = copy});
  fmt::print("{}; {} x {} pixels; a large copy moves {:.0f} GB/s\n{:28} {:>9} {:>10}\n",
             backend.description(), side, side, bytes_per_millisecond_ / 1e6, "case", "ms", "bandwidth");
}

double Bench::Time(const Case& test) {
  const int warm_ups = repeats_ > 1 ? 2 : 0;
  std::vector<double> times;
  for (int run = 0; run < warm_ups + repeats_; ++run) {
    if (test.prepare) test.prepare();
    backend_.StopTiming();
    if (test.device_timed) backend_.StartTiming();
    const auto start = std::chrono::steady_clock::now();
    test.run();
    double seconds = 0;
    for (const double step : backend_.StopTiming()) seconds += step;
    if (!test.device_timed)
      seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (run >= warm_ups) times.push_back(1000 * seconds);
  }
  return Median(times);
}

void Bench::Measure(const Case& test) {
  if (!Wants(test.name)) return;
  const double milliseconds = Time(test);
  Record(test.name, milliseconds, test.bytes_per_pixel, test.check());
}

void Bench::Record(const std::string& name, double milliseconds, double bytes_per_pixel,
                   const std::string& fault) {
  const double share =
      bytes_per_pixel * static_cast<double>(size_.area()) / milliseconds / bytes_per_millisecond_;
  fmt::print("{:28} {:9.3f} {:9.0f}%{}\n", name, milliseconds, 100 * share,
             fault.empty() ? "" : "   WRONG: " + fault);
  std::fflush(stdout);
  // A wrong result has no time.
  if (fault.empty()) results_.emplace_back(name, milliseconds);
  failed_ = failed_ || !fault.empty();
}

std::string Bench::Json() const {
  std::string json;
  for (const auto& [name, milliseconds] : results_)
    json += fmt::format("{}\n \"{}\": {:.5f}", json.empty() ? "" : ",", name, milliseconds);
  return "{" + json + "\n}\n";
}

std::vector<std::pair<int, int>> Bench::Probes() const {
  std::vector<std::pair<int, int>> probes = {
      {size_.width - 1, size_.height - 1}, {0, size_.height - 1}, {size_.width - 1, 0}};
  for (int k = 0; k < 2000; ++k) probes.emplace_back(k * 7919 % size_.width, k * 104729 / 3 % size_.height);
  return probes;
}

std::string Compare(const char* what, double found, double expected, double tolerance) {
  return std::abs(found - expected) <= tolerance
             ? ""
             : fmt::format("{} is {:.7g}, not {:.7g}", what, found, expected);
}

}  // namespace nightjar::bench
