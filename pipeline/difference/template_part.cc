#include "pipeline/difference/template_part.h"

#include <algorithm>
#include <array>

#include "pipeline/base/gaussian.h"
#include "pipeline/difference/planes.h"
#include "pipeline/fits/header.h"
#include "pipeline/frame/blanks.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/instrument/template_file.h"
#include "pipeline/statistics/binning.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::difference {
namespace {

// Some rows at a time, since a survey's tile can be far larger than the part.
template <class Visit>
void VisitRegion(const RawImage& image, Rect region, Visit visit) {
  constexpr int kRows = 64;
  const std::size_t row_bytes = static_cast<std::size_t>(image.width) * BytesPerPixel(image.type);
  for (int first = 0; first < region.height; first += kRows) {
    RawImage band = image;
    band.planes = 1, band.height = std::min(kRows, region.height - first);
    band.pixels = image.pixels.Slice((region.y + first) * row_bytes, band.height * row_bytes);
    const Image<float> values = ToFloat(band);
    for (int y = 0; y < band.height; ++y)
      visit(first + y, std::span<float>(&values(region.x, y), region.width));
  }
}

// The sums over bins, times `factor`. A bin with an undefined pixel is undefined.
Image<float> ReadBinned(const RawImage& image, Rect region, int bin, float factor) {
  Image<float> sums(region.width / bin, region.height / bin);
  VisitRegion(image, {region.x, region.y, sums.width * bin, sums.height * bin},
              [&](int y, std::span<float> row) {
                UndefineBlanks(row);
                float* const out = &sums(0, y / bin);
                for (int k = 0; k < bin; ++k) {
                  for (int x = 0; x < sums.width; ++x) out[x] += factor * row[x * bin + k];
                }
              });
  return sums;
}

// A power of two that brings the values near 1, since the squares of some units' values do not fit a float.
float UnitFactorOf(const RawImage& image, Rect region) {
  constexpr int kRows = 9;
  std::vector<double> sizes;
  for (int k = 0; k < kRows; ++k) {
    const Rect line{region.x, region.y + (2 * k + 1) * region.height / (2 * kRows), region.width, 1};
    VisitRegion(image, line, [&](int, std::span<float> row) {
      for (const float value : row) sizes.push_back(value == 0 ? NAN : std::abs(value));
    });
  }
  const double typical = Median(std::move(sizes));
  return typical > 0 ? std::ldexp(1.f, std::clamp(-std::ilogb(typical), -100, 100)) : 1;
}

struct Brightest {
  float highest = 0;
  float plateau = kInfinity;  // where stars are cut off flat, if any are
};

Brightest BrightestOf(const Image<float>& light) {
  constexpr std::size_t kTop = 64, kFlat = 16;
  std::array<float, kTop> top;
  top.fill(-kInfinity);
  for (const float value : light.pixels()) {
    if (!(value > top.back())) continue;
    top.back() = value;
    std::rotate(std::upper_bound(top.begin(), top.end() - 1, value, std::greater()), top.end() - 1,
                top.end());
  }
  for (std::size_t k = 0; k + kFlat < kTop; ++k) {
    if (top[k + kFlat] > 0.99f * top[k]) return {top[0], top[k + kFlat]};
  }
  return {top[0]};
}

void FlagAbove(const RawImage& image, double level, const TemplatePart& part, const Image<Flags>& flags) {
  VisitRegion(image, part.region, [&](int y, std::span<float> row) {
    for (int x = 0; x < part.region.width; ++x) {
      if (row[x] >= level) flags(x / part.bin, y / part.bin) = flag::kSaturated;
    }
  });
}

// By our own flags, or else by the header's level, and in any case where stars have flat tops.
Image<Flags> SaturatedIn(const RawFrame& raw, const Header& header, const TemplatePart& part, float plateau) {
  Image<Flags> flags(part.pixels.width, part.pixels.height);
  if (const RawImage* own = TemplateFlags(raw)) {
    VisitRegion(*own, part.region, [&](int y, std::span<float> row) {
      for (int x = 0; x < part.region.width; ++x) {
        if (row[x] > 0 && row[x] < 65536)
          flags(x / part.bin, y / part.bin) |= static_cast<Flags>(row[x]) & flag::kSaturated;
      }
    });
    return flags;
  }
  if (const std::optional<double> level = header.Number("SATURATE"); level > 0)
    FlagAbove(raw.images[0], *level, part, flags);
  for (std::size_t k = 0; std::isfinite(plateau) && k < flags.size(); ++k) {
    if (part.pixels.pixels()[k] > 0.8f * plateau) flags.pixels()[k] = flag::kSaturated;
  }
  return flags;
}

// GAIN often stays in a header after the pixels have been scaled. It then makes the sky's noise a fraction of
// an electron.
double ShotVarianceBy(const Header& header, const TemplatePart& part, double unit_factor) {
  const double gain = header.Number("GAIN").value_or(0) * part.bin * part.bin / unit_factor;
  return gain * std::sqrt(part.sky_variance) > 3 ? 1 / gain : 0;
}

// Each hole would cost a patch of the difference as wide as the kernel. So those of up to `widest` pixels are
// bridged by a straight line, along whichever axis is shorter. Says whether there were any.
bool BridgeHoles(const Image<float>& pixels, int widest, const Image<Flags>& flags) {
  // How far the nearest pixel is that was defined to begin with, or more than `widest`.
  const auto steps_to_data = [&](int x, int y, int dx, int dy) {
    int steps = 1;
    for (; steps <= widest; ++steps) {
      const int column = x + steps * dx, row = y + steps * dy;
      if (column < 0 || row < 0 || column >= pixels.width || row >= pixels.height) return widest + 1;
      if (!std::isnan(pixels(column, row)) && (flags(column, row) & flag::kFilled) == 0) break;
    }
    return steps;
  };
  bool any = false;
  for (int y = 0; y < pixels.height; ++y) {
    for (int x = 0; x < pixels.width; ++x) {
      if (!std::isnan(pixels(x, y))) continue;
      int shortest = widest + 2;
      for (const auto [dx, dy] : {Corner{1, 0}, Corner{0, 1}}) {
        const int back = steps_to_data(x, y, -dx, -dy),
                  on = back > widest ? back : steps_to_data(x, y, dx, dy);
        if (back + on >= shortest) continue;
        shortest = back + on, any = true, flags(x, y) |= flag::kFilled;
        pixels(x, y) = std::lerp(pixels(x - back * dx, y - back * dy), pixels(x + on * dx, y + on * dy),
                                 static_cast<float>(back) / static_cast<float>(shortest));
      }
    }
  }
  return any;
}

template <class T>
Plane<T> OnDevice(Backend& backend, const Image<T>& image) {
  return backend.Table(image.pixels().data(), {image.width, image.height});
}

}  // namespace

TemplatePart PrepareTemplatePart(Backend& backend, const RawFrame& raw, Rect region, int bin) {
  region.width -= region.width % bin, region.height -= region.height % bin;
  TemplatePart part{region, bin};
  const float factor = UnitFactorOf(raw.images[0], region), share = factor / static_cast<float>(bin * bin);
  FramePlanes& planes = part.planes;
  planes.science = OnDevice(backend, ReadBinned(raw.images[0], region, bin, share));
  if (const RawImage* variance = TemplateVariance(raw))
    planes.variance = OnDevice(backend, ReadBinned(*variance, region, bin, share * share));
  RemoveSky(backend, planes.science);
  const SkyNoise white = MeasureSkyNoise(backend, planes, 3);
  part.pixels = Fetch(backend, planes.science);

  const Brightest brightest = BrightestOf(part.pixels);
  // A model of the sky may have no noise at all.
  part.sky_variance = std::fmax(white.variance, std::pow(1e-7 * brightest.highest, 2));
  if (const auto scale = static_cast<float>(white.factor); std::isnormal(scale) && scale > 0) {
    backend.Run(AddScaled{planes.variance, scale, planes.variance, 0, 0, planes.variance});
  } else {
    planes.variance = {};
  }
  const Header header = Header::FromCards(raw.cards);
  part.shot_variance = ShotVarianceBy(header, part, factor);
  const Image<Flags> flags = SaturatedIn(raw, header, part, brightest.plateau);
  planes.flags = OnDevice(backend, flags);
  const double noise = std::sqrt(part.sky_variance);
  if (noise > 0)
    part.stars =
        FindManyStars(backend, planes.science, planes.flags, nullptr, noise, part.shot_variance, 12 * noise);
  if (part.stars.fwhm > 2 && BridgeHoles(part.pixels, static_cast<int>(part.stars.fwhm / 2), flags))
    planes.science = OnDevice(backend, part.pixels), planes.flags = OnDevice(backend, flags);
  return part;
}

// A star's pixel exceeds the mean of two opposite neighbours by at most a share that its width gives.
double TemplatePart::HitNear(Point place, double radius) const {
  const double sigma = stars.fwhm * std::sqrt(1 - stars.ellipticity) / kFwhmPerSigma;
  const double most_share = 1.5 * (1 - std::exp(-0.5 / (sigma * sigma)));
  const Corner middle = NearestPixel(place);
  const int reach = static_cast<int>(std::ceil(radius));
  double hit = 0;
  for (int y = std::max(middle.y - reach, 1); y <= std::min(middle.y + reach, pixels.height - 2); ++y) {
    for (int x = std::max(middle.x - reach, 1); x <= std::min(middle.x + reach, pixels.width - 2); ++x) {
      const double own = pixels(x, y), light = std::max(own, 0.0);
      const double excess =
          own - 0.5 * std::fmin(pixels(x - 1, y) + pixels(x + 1, y), pixels(x, y - 1) + pixels(x, y + 1));
      if (excess > most_share * light + 5 * std::sqrt(sky_variance + shot_variance * light))
        hit = std::max(hit, excess);
    }
  }
  return hit;
}

}  // namespace nightjar::difference
