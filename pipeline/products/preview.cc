#include "pipeline/products/preview.h"

#include <png.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "pipeline/base/status.h"
#include "pipeline/geometry/transform.h"

namespace nightjar {
namespace {

std::vector<double> SortedSample(const Image<float>& image) {
  constexpr std::size_t kWanted = 2000;
  std::vector<double> sample;
  // A mostly empty image is sampled again, more finely.
  for (std::size_t step = image.size() / kWanted + 1; sample.size() < kWanted / 10; step = step / 8 + 1) {
    sample.clear();
    // A step that shares a factor with the width would keep to a few columns.
    std::size_t stride = step;
    while (std::gcd(stride, static_cast<std::size_t>(image.width)) > 1) ++stride;
    for (std::size_t i = 0; i < image.size(); i += stride) {
      if (std::isfinite(image.pixels()[i])) sample.push_back(image.pixels()[i]);
    }
    if (step == 1) break;
  }
  std::sort(sample.begin(), sample.end());
  return sample;
}

// Of a line fitted to value against rank, with clipping. nullopt when under half of the sample follows it.
std::optional<double> ClippedSlope(const std::vector<double>& sample) {
  std::vector<Point> points;
  for (const double value : sample) points.push_back({static_cast<double>(points.size()), value});
  double slope = 0;
  for (int round = 0; round < 5; ++round) {
    const auto count = static_cast<double>(points.size());
    Point mean;
    for (const Point& p : points) mean = {mean.x + p.x / count, mean.y + p.y / count};
    double xx = 0, xy = 0, yy = 0;
    for (const Point& p : points) {
      xx += (p.x - mean.x) * (p.x - mean.x);
      xy += (p.x - mean.x) * (p.y - mean.y);
      yy += (p.y - mean.y) * (p.y - mean.y);
    }
    if (xx == 0) return std::nullopt;
    slope = xy / xx;
    const double limit = 2.5 * std::sqrt(std::max(yy - slope * xy, 1e-12 * yy) / count);
    if (!std::erase_if(points,
                       [&](Point p) { return std::abs(p.y - mean.y - slope * (p.x - mean.x)) > limit; }))
      break;
    if (2 * points.size() < sample.size()) return std::nullopt;
  }
  return slope;
}

// The mean of the defined pixels of each cell.
Image<float> Binned(const Image<float>& image, int bin) {
  if (bin == 1) return image;
  Image<float> out((image.width + bin - 1) / bin, (image.height + bin - 1) / bin);
  const auto mean_of_cell = [&](int column, int row) {
    float sum = 0;
    int count = 0;
    for (int y = row * bin; y < std::min((row + 1) * bin, image.height); ++y) {
      for (int x = column * bin; x < std::min((column + 1) * bin, image.width); ++x) {
        if (std::isfinite(image(x, y))) sum += image(x, y), ++count;
      }
    }
    return sum / static_cast<float>(count);
  };
  tbb::parallel_for(0, out.height, [&](int row) {
    for (int column = 0; column < out.width; ++column) out(column, row) = mean_of_cell(column, row);
  });
  return out;
}

}  // namespace

DisplayLimits ZScale(const Image<float>& image, double contrast) {
  if (image.empty()) return {};
  const std::vector<double> sample = SortedSample(image);
  if (sample.empty()) return {};
  double low = sample.front(), high = sample.back();
  if (const auto slope = ClippedSlope(sample); slope && *slope > 0 && contrast > 0) {
    const double median = sample[sample.size() / 2];
    const double reach = *slope / contrast * static_cast<double>(sample.size()) / 2;
    low = std::max(low, median - reach);
    high = std::min(high, median + reach);
  }
  constexpr double kLargest = 1e37;  // so that the range is finite too
  low = std::clamp(low, -kLargest, kLargest);
  high = std::clamp(high, -kLargest, kLargest);
  if (static_cast<float>(low) >= static_cast<float>(high)) high = low + std::max(1.0, std::abs(low));
  return {static_cast<float>(low), static_cast<float>(high)};
}

absl::StatusOr<std::string> PreviewPng(const Image<float>& image, std::optional<DisplayLimits> limits,
                                       int max_side) {
  if (image.empty()) return BadInput("an empty image has no preview");
  const Image<float> shown = BinnedToFit(image, max_side);
  return EncodePng({&shown, 1}, limits ? *limits : ZScale(shown));
}

Image<float> BinnedToFit(const Image<float>& image, int max_side) {
  return Binned(image, max_side > 0 ? (std::max(image.width, image.height) - 1) / max_side + 1 : 1);
}

absl::StatusOr<std::string> EncodePng(std::span<const Image<float>> planes, DisplayLimits limits) {
  const Image<float>& shown = planes[0];
  const float gain = 256 / (limits.high - limits.low);
  std::vector<png_byte> levels(shown.size() * planes.size());
  for (std::size_t i = 0; i < shown.size(); ++i) {
    // Where one colour has no value, the others would show as a bright fringe.
    if (std::ranges::any_of(planes, [&](const Image<float>& plane) { return std::isnan(plane.pixels()[i]); }))
      continue;
    for (std::size_t k = 0; k < planes.size(); ++k) {
      const float level = (planes[k].pixels()[i] - limits.low) * gain;
      levels[i * planes.size() + k] = static_cast<png_byte>(level > 0 ? std::min(level, 255.0F) : 0);
    }
  }

  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = shown.width;
  png.height = shown.height;
  png.format = planes.size() == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  png.flags = PNG_IMAGE_FLAG_FAST;  // noise does not repay the effort
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  // A negative stride puts the last row on top.
  if (!png_image_write_to_memory(&png, bytes.data(), &size, 0, levels.data(),
                                 -shown.width * static_cast<int>(planes.size()), nullptr)) {
    return absl::InternalError(fmt::format("cannot encode a PNG: {}", png.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace nightjar
