#include "pipeline/instrument/scene_sample.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <span>
#include <tuple>

#include "pipeline/base/bytes.h"
#include "pipeline/base/vectorised.h"
#include "pipeline/frame/stored_type.h"
#include "pipeline/instrument/mosaic_evidence.h"

namespace nightjar {
namespace {

// Pixels. Patches overlap by their margins, so that each star is whole in the one patch that counts it.
constexpr int kPatchSide = 64, kPatchMargin = 6, kPatchCore = kPatchSide - 2 * kPatchMargin;

// Hits in a megapixel and a minute, generously: a mountain has 2 or 3 in a square centimetre, and few of
// them are round.
constexpr double kRoundHitRate = 1, kSharpHitRate = 15;

template <class T, bool kBigEndian>
std::uint64_t LoadRectOf(const RawImage& image, Rect rect, float* out) {
  const auto scale = static_cast<float>(image.bscale), zero = static_cast<float>(image.bzero);
  const auto row_at = [&](int y) {
    return image.pixels.bytes.data() + (static_cast<std::size_t>(y) * image.width + rect.x) * sizeof(T);
  };
  using Bits = std::conditional_t<std::is_integral_v<T>, T, int>;
  const auto blank = static_cast<Bits>(image.blank.value_or(0));
  const bool has_blank = image.blank == static_cast<std::int64_t>(blank);
  const T first = Load<T>(row_at(rect.y), kBigEndian);
  Bits differing = 0;
  for (int y = rect.y; y < rect.top(); ++y, out += rect.width) {
    const std::byte* const row = row_at(y);
#pragma omp simd reduction(| : differing)
    for (int x = 0; x < rect.width; ++x) {
      const T stored = Load<T>(row + x * sizeof(T), kBigEndian);
      const float value = zero + scale * static_cast<float>(stored);
      bool defined = std::abs(value) < 1e30f;
      if constexpr (std::is_integral_v<T>) {
        defined &= !has_blank | (stored != blank);
        differing |= stored ^ first;
      }
      out[x] = defined ? value : 0;
    }
  }
  return static_cast<std::uint64_t>(differing);
}

// Fills `out` row by row, with 0 where a pixel is undefined. Gives the bits in which integers differ.
std::uint64_t LoadRect(const RawImage& image, Rect rect, float* out) {
  return WithStoredType(image.type, [&]<class T>(T) {
    return Vectorised([&] {
      return image.big_endian ? LoadRectOf<T, true>(image, rect, out)
                              : LoadRectOf<T, false>(image, rect, out);
    });
  });
}

struct PatchPlace {
  int amplifier, column, row;  // in the amplifier's grid of patches
  int columns, rows;
  Rect rect;      // in the amplifier's array
  double radius;  // from the frame's centre; 1 in the middle of a side
};

class Patch {
 public:
  std::uint64_t differing_bits = 0;
  float level = 0, spread = 0, noise = 0;
  float upper = 0;  // one standard deviation above the level

  Patch(const RawImage& image, Rect rect, bool mosaic) {
    differing_bits = LoadRect(image, rect, values_.data());
    if (mosaic) LevelColours();
    constexpr int kProbes = 96;
    std::array<float, kProbes> levels, across, up;
    for (int i = 0; i < kProbes; ++i) {
      const int x = i * 39 % (kPatchSide - 1), y = i * (kPatchSide - 1) / kProbes;
      levels[i] = at(x, y);
      across[i] = std::abs(at(x + 1, y) - at(x, y));
      up[i] = std::abs(at(x, y + 1) - at(x, y));
    }
    level = SampleQuantile(levels, 0.5);
    upper = SampleQuantile(levels, 0.84);
    spread = (upper - SampleQuantile(levels, 0.16)) / 2;
    // Patterns of columns or of rows add to one direction only.
    noise = std::min(NoiseOf(across), NoiseOf(up));
  }

  // `ridge` is the height of any band, on which noise makes peaks too.
  void CountSources(float ridge, SceneSample& sample) const {
    const float scatter = std::max(noise, spread), threshold = level + std::max(6 * scatter, 3 * ridge);
    if (scatter == 0) return;
    for (int y = kPatchMargin; y < kPatchSide - kPatchMargin; ++y) {
      for (int x = kPatchMargin; x < kPatchSide - kPatchMargin; ++x) {
        if (at(x, y) > threshold) CountPeak(x, y, scatter, sample);
      }
    }
  }

  // The height of a band that runs along x or y, in ADU. Medians pass over stars and pairs of bad lines.
  float Ridge(bool along_x) const {
    std::array<float, kPatchSide> lines, profile;
    for (int i = 0; i < kPatchSide; ++i) {
      std::array<float, 7> probes;
      for (int k = 0; k < std::ssize(probes); ++k)
        probes[k] = along_x ? at(2 + 10 * k, i) : at(i, 2 + 10 * k);
      lines[i] = SampleQuantile(probes, 0.5);
    }
    for (int i = 0; i < kPatchSide; ++i) {
      std::array<float, 5> near;
      std::copy_n(lines.begin() + std::clamp(i - 2, 0, kPatchSide - 5), near.size(), near.begin());
      profile[i] = SampleQuantile(near, 0.5);
    }
    float ridge = 0, lowest = profile[0];
    for (int i = 0; i < kPatchSide; ++i) lines[i] = lowest = std::min(lowest, profile[i]);
    lowest = profile.back();
    for (int i = kPatchSide - 1; i >= 0; --i) {
      lowest = std::min(lowest, profile[i]);
      ridge = std::max(ridge, profile[i] - std::max(lowest, lines[i]));
    }
    return ridge;
  }

 private:
  float at(int x, int y) const { return values_[y * kPatchSide + x]; }

  // The steps between a mosaic's colours would pass for noise, and hide its stars.
  void LevelColours() {
    constexpr int kCells = kPatchSide / 2;
    std::array<float, 4> levels;
    for (int k = 0; k < 4; ++k) {
      std::array<float, 128> probes;
      for (int i = 0; i < std::ssize(probes); ++i)
        probes[i] = at(i * 13 % kCells * 2 + k % 2, i / 4 * 2 + k / 2);
      levels[k] = SampleQuantile(probes, 0.5);
    }
    const float mean = std::accumulate(levels.begin(), levels.end(), 0.0f) / 4;
    for (int i = 0; i < std::ssize(values_); ++i) values_[i] += mean - levels[i % 2 + i / kPatchSide % 2 * 2];
  }

  // From the mean of the smaller four fifths: unlike a median, that is not coarse for small integers.
  static float NoiseOf(std::span<float> differences) {
    constexpr float kMeanOfGaussian = 0.5586f * std::numbers::sqrt2_v<float>;
    const auto end = differences.begin() + std::ssize(differences) * 4 / 5;
    std::nth_element(differences.begin(), end, differences.end());
    return std::accumulate(differences.begin(), end, 0.0f) / static_cast<float>(end - differences.begin()) /
           kMeanOfGaussian;
  }

  // Pixels from a peak to where the light is half of it; 0 if that is beyond the patch.
  int HalfWidth(int x, int y, int dx, int dy) const {
    const float half = (at(x, y) + level) / 2;
    for (int steps = 1;; ++steps) {
      x += dx, y += dy;
      if (std::min(x, y) < 0 || std::max(x, y) >= kPatchSide) return 0;
      if (at(x, y) < half) return steps;
    }
  }

  void CountPeak(int x, int y, float scatter, SceneSample& sample) const {
    float faintest = at(x, y);
    for (int i = 0; i < 9; ++i) {
      const float other = at(x + i % 3 - 1, y + i / 3 - 1);
      if (i < 4 ? other >= at(x, y) : other > at(x, y)) return;
      faintest = std::min(faintest, other);
    }
    const float peak = at(x, y) - level;
    const float wings = std::min(at(x - 1, y) + at(x + 1, y), at(x, y - 1) + at(x, y + 1)) - 2 * level;
    if (wings < std::max(0.25f * peak, 5 * scatter)) {
      ++sample.hot_pixels;
      return;
    }
    // A glow rises towards an edge, and a trace does not end.
    const int left = HalfWidth(x, y, -1, 0), right = HalfWidth(x, y, 1, 0), down = HalfWidth(x, y, 0, -1),
              up = HalfWidth(x, y, 0, 1);
    if (std::min({left, right, down, up}) == 0 ||
        std::max(left + right, down + up) > 3 * std::min(left + right, down + up)) {
      return;
    }
    ++(faintest - level > std::max(0.03f * peak, 2 * scatter) ? sample.stars : sample.specks);
  }

  std::array<float, std::size_t{kPatchSide} * kPatchSide> values_;
};

std::vector<PatchPlace> PatchPlaces(const RawFrame& frame) {
  std::vector<PatchPlace> places;
  for (int index = 0; index < std::ssize(frame.amplifiers); ++index) {
    const Amplifier& amplifier = frame.amplifiers[index];
    const Rect& data = amplifier.data;
    const int columns = (data.width - 2 * kPatchMargin) / kPatchCore,
              rows = (data.height - 2 * kPatchMargin) / kPatchCore;
    // What is left over is shared between the edges.
    const int left = (data.width - columns * kPatchCore) / 2 - kPatchMargin,
              bottom = (data.height - rows * kPatchCore) / 2 - kPatchMargin;
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        const int x = left + column * kPatchCore, y = bottom + row * kPatchCore;
        const int middle_x = x + kPatchSide / 2, middle_y = y + kPatchSide / 2;
        const double u =
            2.0 * (amplifier.x + (amplifier.flip_x ? data.width - middle_x : middle_x)) / frame.info.width -
            1;
        const double v =
            2.0 * (amplifier.y + (amplifier.flip_y ? data.height - middle_y : middle_y)) / frame.info.height -
            1;
        const Rect rect{data.x + x, data.y + y, kPatchSide, kPatchSide};
        places.push_back({index, column, row, columns, rows, rect, std::sqrt(u * u + v * v)});
      }
    }
  }
  return places;
}

struct PatchLevels {
  int amplifier;
  double radius;
  float level, upper, spread, noise;
};

// Of one member, over the patches that are `wanted`; NaN for none.
template <class Wanted>
float OverPatches(const std::vector<PatchLevels>& patches, float PatchLevels::*member, double share,
                  Wanted wanted) {
  std::vector<float> values;
  for (const PatchLevels& patch : patches) {
    if (wanted(patch)) values.push_back(patch.*member);
  }
  return values.empty() ? NAN : SampleQuantile(values, share);
}

void SummariseLevels(std::vector<PatchLevels> patches, SceneSample& sample) {
  // Each amplifier has its own bias, so all are brought to that of the first that was sampled.
  std::map<int, float> levels;
  for (const PatchLevels& patch : patches) {
    if (levels.contains(patch.amplifier)) continue;
    levels[patch.amplifier] = OverPatches(patches, &PatchLevels::level, 0.5, [&](const auto& other) {
      return other.amplifier == patch.amplifier;
    });
  }
  sample.level = levels[patches[0].amplifier];
  for (PatchLevels& patch : patches) {
    const float shift = static_cast<float>(sample.level) - levels[patch.amplifier];
    patch.level += shift, patch.upper += shift;
  }
  const auto within = [](double least, double most) {
    return [=](const PatchLevels& patch) { return patch.radius >= least && patch.radius < most; };
  };
  const auto all = within(0, 2), inside = within(0, 0.7);
  sample.noise = OverPatches(patches, &PatchLevels::noise, 0.5, all);
  sample.spread = OverPatches(patches, &PatchLevels::spread, 0.5, all);
  sample.vignetting = OverPatches(patches, &PatchLevels::level, 0.5, within(0, 0.5)) -
                      OverPatches(patches, &PatchLevels::level, 0.5, within(0.8, 2));
  sample.excess = OverPatches(patches, &PatchLevels::upper, 1, inside) -
                  OverPatches(patches, &PatchLevels::upper, 0.5, all);
  sample.low = OverPatches(patches, &PatchLevels::level, 0.1, inside);
  sample.high = OverPatches(patches, &PatchLevels::level, 0.9, inside);
}

std::optional<double> SampleOverscan(const RawFrame& frame, const Amplifier& amplifier) {
  const Rect& whole = amplifier.overscan;
  if (whole.empty()) return std::nullopt;
  const int width = std::min(whole.width, 16), height = std::min(whole.height, 16);
  std::vector<float> values(Rect{0, 0, width, height}.area());
  LoadRect(frame.images[amplifier.image],
           {whole.x + (whole.width - width) / 2, whole.y + (whole.height - height) / 2, width, height},
           values.data());
  return SampleQuantile(values, 0.5);
}

// Counts the patches that bands cross, and the bright bands in each row and column of patches.
class StreakCounter {
 public:
  // Gives the height of the patch's highest band.
  float Add(const Patch& patch, const PatchPlace& place, SceneSample& sample) {
    const float along_x = patch.Ridge(true), along_y = patch.Ridge(false);
    const float ridge = std::max(along_x, along_y);
    // A galaxy or a wide star stands out both ways.
    if (!(patch.noise > 0) || ridge < 3 * std::max(patch.noise, std::min(along_x, along_y))) return ridge;
    ++sample.streaks;
    if (ridge < 10 * patch.noise) return ridge;
    const bool in_row = along_x > along_y;
    const int count = ++bright_[{place.amplifier, in_row, in_row ? place.row : place.column}];
    if (count >= 3 && count > 0.7 * (in_row ? place.columns : place.rows)) sample.banded = true;
    return ridge;
  }

 private:
  std::map<std::tuple<int, bool, int>, int> bright_;
};

}  // namespace

float SampleQuantile(std::span<float> values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

bool SceneSample::HasStars(int count) const {
  const double hits = kRoundHitRate * megapixels * minutes;
  return stars >= count + std::floor(hits + 2 * std::sqrt(hits));
}

bool SceneSample::HasSharpStars() const {
  const double hits = kSharpHitRate * megapixels * minutes;
  // Two hot pixels may touch by chance.
  const double pairs = 8e-6 * hot_pixels * hot_pixels / megapixels;
  return stars + specks >= 4 + pairs + hits + 3 * std::sqrt(hits + pairs);
}

bool CanSample(const RawFrame& frame) {
  return !frame.amplifiers.empty() &&
         std::all_of(frame.amplifiers.begin(), frame.amplifiers.end(), [&](const Amplifier& amplifier) {
           return frame.images[amplifier.image].planes == 1 &&
                  std::min(amplifier.data.width, amplifier.data.height) >= kPatchSide;
         });
}

std::optional<SceneSample> SampleScene(const RawFrame& frame, const SampleOptions& options) {
  if (!CanSample(frame)) return std::nullopt;
  const std::vector<PatchPlace> places = PatchPlaces(frame);
  const std::size_t centre =
      std::min_element(places.begin(), places.end(),
                       [](const auto& a, const auto& b) { return a.radius < b.radius; }) -
      places.begin();
  // Strides of the golden ratio leave no large gap, however soon they stop.
  auto stride = static_cast<std::size_t>(static_cast<double>(places.size()) / std::numbers::phi);
  while (std::gcd(stride, places.size()) != 1) ++stride;

  const Amplifier& amplifier = frame.amplifiers[places[centre].amplifier];
  bool mosaic = !frame.info.bayer_pattern.empty();
  if (!mosaic && !frame.info.infrared) {
    const std::optional<MosaicEvidence> seen = FindMosaic(frame.images[amplifier.image], amplifier.data);
    mosaic = seen && seen->clear;
  }

  constexpr double kReadoutSeconds = 30;
  SceneSample sample{.minutes = (frame.info.exposure.value_or(0) + kReadoutSeconds) / 60};
  StreakCounter streaks;
  std::vector<PatchLevels> levels;
  std::uint64_t differing_bits = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(places.size(), std::max(options.patches, 1)); ++i) {
    const PatchPlace& place = places[(centre + i * stride) % places.size()];
    const Patch patch(frame.images[frame.amplifiers[place.amplifier].image], place.rect, mosaic);
    levels.push_back({place.amplifier, place.radius, patch.level, patch.upper, patch.spread, patch.noise});
    differing_bits |= patch.differing_bits;
    patch.CountSources(options.streaks ? streaks.Add(patch, place, sample) : 0, sample);
    ++sample.patches;
    sample.megapixels += kPatchCore * kPatchCore / 1e6;
    const bool plain = i >= 4 && sample.HasStars(i < 64 ? 5 : 1);
    if (plain && 4 * sample.streaks < sample.stars) break;
  }

  SummariseLevels(std::move(levels), sample);
  if (!(sample.noise > 0)) return std::nullopt;
  sample.overscan = SampleOverscan(frame, amplifier);
  if (differing_bits != 0) {
    sample.step =
        std::ldexp(std::abs(frame.images[amplifier.image].bscale), std::countr_zero(differing_bits));
  }
  return sample;
}

}  // namespace nightjar
