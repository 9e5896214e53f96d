#include "pipeline/combine/combine.h"

#include <algorithm>
#include <future>

#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"
#include "pipeline/combine/planes.h"
#include "pipeline/combine/scaled_clip.h"
#include "pipeline/detector/reader.h"
#include "pipeline/statistics/levels.h"

namespace nightjar {
namespace {

using Source = Adjustment::Source;
using Devices = std::span<Device* const>;

// Calls `work(backend, k)` for each device k at once. All have ended before an exception is passed on.
template <class Work>
void OnEach(Devices devices, const Work& work) {
  std::vector<std::future<void>> others;
  for (std::size_t k = 1; k < devices.size(); ++k)
    others.push_back(std::async(std::launch::async, [&, k] { work(devices[k]->backend(), k); }));
  work(devices[0]->backend(), 0);
  for (std::future<void>& other : others) other.get();
}

// Only the rows asked for go to the device.
Plane<float> DecodeRows(Backend& backend, const RawImage& image, int first, int rows) {
  const std::size_t row_bytes = static_cast<std::size_t>(image.width) * BytesPerPixel(image.type);
  RawImage part = image;
  part.height = rows;
  part.pixels = image.pixels.Slice(first * row_bytes, rows * row_bytes);
  return DecodeSection(backend, {part, backend.Upload(part.pixels).get(), {0, 0, image.width, rows}});
}

// IRAF takes the value just below the middle, which in a small image is far enough from it to show.
double MedianLikeIraf(const Image<float>& image) {
  std::vector<float> values(image.pixels().begin(), image.pixels().end());
  std::erase_if(values, [](float value) { return !IsDefined(value); });
  if (values.empty()) return NAN;
  const auto middle = values.begin() + std::max<std::ptrdiff_t>(std::ssize(values) / 2 - 1, 0);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double Statistic(Backend& backend, const RawImage& image, Source source) {
  const Plane<float> plane = DecodeRows(backend, image, 0, image.height);
  constexpr std::size_t kIrafSample = 100'000;  // pixels
  if (source == Source::kMedian && plane.size.area() > kIrafSample) return MediansOf(backend, {&plane, 1})[0];
  const Image<float> pixels = backend.Download(plane).Get();
  if (source == Source::kMedian) return MedianLikeIraf(pixels);
  double sum = 0, count = 0;
  for (const float value : pixels.pixels()) {
    if (IsDefined(value)) sum += value, count += 1;
  }
  return sum / count;
}

bool IsMeasured(const Adjustment& adjustment) {
  return adjustment.source == Source::kMean || adjustment.source == Source::kMedian;
}

absl::StatusOr<std::vector<double>> ValuesOf(Devices devices, const CombineRequest& request,
                                             const Adjustment& adjustment, const char* name, double neutral) {
  std::vector<double> values = adjustment.values;
  if (adjustment.source == Source::kNone) values.assign(request.images.size(), neutral);
  if (IsMeasured(adjustment)) {
    values.resize(request.images.size());
    OnEach(devices, [&](Backend& backend, std::size_t first) {
      for (std::size_t k = first; k < values.size(); k += devices.size())
        values[k] = Statistic(backend, request.images[k], adjustment.source);
    });
  }
  if (values.size() != request.images.size())
    return BadInput("{} {}s for {} images", values.size(), name, request.images.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!std::isfinite(values[k]))
      return BadInput("image {} has no {}: its pixels are undefined", k + 1, name);
  }
  return values;
}

// As in IRAF, each image becomes scale * (pixel + zero), on the first image's scale and level. A list holds
// those factors and terms themselves; a statistic or an exposure is what they must cancel.
absl::StatusOr<std::vector<CombineInput>> Adjust(Devices devices, const CombineRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<double> scales,
                            ValuesOf(devices, request, request.scale, "scale", 1));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<double> zeros,
                            ValuesOf(devices, request, request.zero, "zero", 0));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<double> weights,
                            ValuesOf(devices, request, request.weight, "weight", 1));
  if (*std::max_element(weights.begin(), weights.end()) == 0) return BadInput("no weight is above 0");
  std::vector<CombineInput> inputs;
  for (std::size_t k = 0; k < scales.size(); ++k) {
    if (!(scales[k] > 0))
      return BadInput("the scale of image {} is {}; it must be above 0", k + 1, scales[k]);
    if (weights[k] < 0)
      return BadInput("the weight of image {} is {}; it must not be negative", k + 1, weights[k]);
    const double scale =
        request.scale.source == Source::kList ? scales[k] / scales[0] : scales[0] / scales[k];
    const double zero = request.zero.source == Source::kList ? zeros[k] : zeros[0] / scale - zeros[k];
    // A sky that is brighter is noisier, which IRAF allows for unless the weights are given outright.
    const bool by_sky = IsMeasured(request.zero) && request.weight.source != Source::kNone &&
                        request.weight.source != Source::kList;
    if (by_sky && !(zeros[k] > 0))
      return BadInput("image {} has a level of {}, which cannot set its weight", k + 1, zeros[k]);
    double weight = by_sky ? weights[k] / (zeros[k] * scale) : weights[k];
    if (request.weight.source != Source::kNone && k < request.frames_within.size())
      weight *= request.frames_within[k];
    inputs.push_back(
        {nullptr, static_cast<float>(zero), static_cast<float>(scale), static_cast<float>(weight)});
  }
  return inputs;
}

// Strips bound the memory for any number of images, and on the CPU they stay in the cache.
int StripRows(const CombineRequest& request) {
  constexpr std::size_t kStripPixels = 2 << 20;
  return static_cast<int>(
      std::max<std::size_t>(kStripPixels / (request.images.size() * request.images[0].width), 32));
}

Image<float> CombineOnHost(Backend& backend, const CombineRequest& request, std::vector<CombineInput> inputs,
                           Rect band) {
  Image<float> combined(band.width, band.height);
  for (int y = 0; y < band.height; y += StripRows(request)) {
    const int rows = std::min(StripRows(request), band.height - y);
    std::vector<Image<float>> strips;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      strips.push_back(backend.Download(DecodeRows(backend, request.images[k], band.y + y, rows)).Get());
      inputs[k].pixels = strips.back().storage.get();
    }
    CombineWithScaledClip(inputs, request.options, {&combined(0, y), strips[0].size()});
  }
  return combined;
}

Image<float> CombineBand(Backend& backend, const CombineRequest& request, std::vector<CombineInput> inputs,
                         Rect band) {
  if (NeedsScaledClip(inputs, request.options)) return CombineOnHost(backend, request, inputs, band);
  const auto combined = backend.New<float>({band.width, band.height});
  for (int y = 0; y < band.height; y += StripRows(request)) {
    const int rows = std::min(StripRows(request), band.height - y);
    std::vector<Plane<float>> strips;
    for (std::size_t k = 0; k < inputs.size(); ++k)
      inputs[k].pixels = strips.emplace_back(DecodeRows(backend, request.images[k], band.y + y, rows)).data();
    backend.Run(
        Paste<float>{CombinePlanes(backend, inputs, {band.width, rows}, {request.options}), 0, y, combined});
  }
  return backend.Download(combined).Get();
}

Image<float> ScatterAndGather(Devices devices, const CombineRequest& request,
                              const std::vector<CombineInput>& inputs) {
  const int width = request.images[0].width, height = request.images[0].height;
  if (devices.size() == 1) return CombineBand(devices[0]->backend(), request, inputs, {0, 0, width, height});
  Image<float> whole(width, height);
  const auto first_row = [&](std::size_t k) { return static_cast<int>(k * height / devices.size()); };
  OnEach(devices, [&](Backend& backend, std::size_t k) {
    const Rect band{0, first_row(k), width, first_row(k + 1) - first_row(k)};
    if (band.empty()) return;
    const Image<float> part = CombineBand(backend, request, inputs, band);
    std::copy(part.pixels().begin(), part.pixels().end(), &whole(0, band.y));
  });
  return whole;
}

absl::Status Check(const CombineRequest& request) {
  if (request.images.empty()) return BadInput("there are no images to combine");
  const RawImage& first = request.images[0];
  for (std::size_t k = 0; k < request.images.size(); ++k) {
    const RawImage& image = request.images[k];
    if (image.width != first.width || image.height != first.height || image.planes != 1) {
      return BadInput("image {} is {} x {} x {}, not {} x {} x 1", k + 1, image.width, image.height,
                      image.planes, first.width, first.height);
    }
    if (image.width < 1 || image.height < 1 ||
        image.pixels.bytes.size() < Size{image.width, image.height}.area() * BytesPerPixel(image.type)) {
      return BadInput("image {} has no pixels, or fewer than its size says", k + 1);
    }
  }
  const CombineOptions& options = request.options;
  if (!(options.low >= 0 && options.high >= 0)) return BadInput("the thresholds must not be negative");
  if (options.rejection == Rejection::kMinMax &&
      options.low + options.high >= static_cast<float>(request.images.size())) {
    return BadInput("rejecting {} low and {} high values leaves none of {}", options.low, options.high,
                    request.images.size());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Image<float>> Combine(Device& device, const CombineRequest& request) {
  Device* const only = &device;
  return Combine({&only, 1}, request);
}

absl::StatusOr<Image<float>> Combine(std::span<Device* const> devices, const CombineRequest& request) {
  if (devices.empty()) return BadInput("there is no device to combine on");
  NIGHTJAR_RETURN_IF_ERROR(Check(request));
  return CatchingDeviceErrors([&]() -> absl::StatusOr<Image<float>> {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<CombineInput> inputs, Adjust(devices, request));
    return ScatterAndGather(devices, request, inputs);
  });
}

}  // namespace nightjar
