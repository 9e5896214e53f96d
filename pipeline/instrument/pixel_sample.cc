#include "pipeline/instrument/pixel_sample.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "pipeline/base/bytes.h"
#include "pipeline/base/vectorised.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/frame/stored_type.h"

namespace nightjar {
namespace {

std::size_t OffsetOfPixel(const RawImage& image, int x, int y) {
  const std::size_t row = static_cast<std::size_t>(image.planes - 1) * image.height + y;
  return (row * image.width + x) * BytesPerPixel(image.type);
}

double MiddleValue(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// From the sizes of differences between pixels. Their median alone would be too coarse for whole numbers.
double NoiseOfDifferences(const std::vector<float>& sizes) {
  const double reach = 6 * MiddleValue(sizes);
  double squares = 0, count = 0;
  for (const double size : sizes) {
    if (size <= reach) squares += size * size, count += 1;
  }
  return std::sqrt(squares / (2 * count));
}

// The highest of the words up to `most`, other than `blank`. GCC does not vectorise this by itself.
template <class Word, bool kBigEndian>
Word HighestWord(const std::byte* run, int length, Word most, Word blank) {
  return Vectorised([=] {
    // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
    typedef Word Block __attribute__((vector_size(32)));
    constexpr int kBytes = sizeof(Word), kLanes = 32 / kBytes;
    Word highest = std::numeric_limits<Word>::lowest();
    Block lanes = Block{} + highest;
    std::ptrdiff_t x = 0;
    for (; x + kLanes <= length; x += kLanes) {
      Block words;
      std::memcpy(&words, run + x * kBytes, sizeof words);
      if constexpr (kBigEndian && kBytes > 1) {
        Block swapped{};
#pragma GCC unroll 8
        for (int k = 0; k < kBytes; ++k) swapped |= ((words >> (8 * k)) & 0xff) << (8 * (kBytes - 1 - k));
        words = swapped;
      }
      words = ((words <= most) & (words != blank)) ? words : lanes;
      lanes = words > lanes ? words : lanes;
    }
    for (int k = 0; k < kLanes; ++k) highest = std::max(highest, static_cast<Word>(lanes[k]));
    for (; x < length; ++x) {
      const Word word = Load<Word>(run + x * kBytes, kBigEndian);
      if (word <= most && word != blank) highest = std::max(highest, word);
    }
    return highest;
  });
}

template <class Stored>
long double HighestStored(const RawImage& image, const std::byte* run, int length) {
  // Positive floats are in the order of their bits, with infinity and NaN last.
  using Bits = std::conditional_t<sizeof(Stored) == 4, std::int32_t, std::int64_t>;
  using Word = std::conditional_t<std::is_floating_point_v<Stored>, Bits, Stored>;
  constexpr Word kLowest = std::numeric_limits<Word>::lowest();
  const bool has_blank = !IsFloat(image.type) && image.blank && std::in_range<Word>(*image.blank);
  const Word highest =
      (image.big_endian ? HighestWord<Word, true>
                        : HighestWord<Word, false>)(run, length,
                                                    std::bit_cast<Word>(std::numeric_limits<Stored>::max()),
                                                    has_blank ? static_cast<Word>(*image.blank) : kLowest);
  const bool none = std::is_floating_point_v<Stored> ? highest <= 0 : highest == kLowest;
  return none ? -std::numeric_limits<long double>::infinity() : std::bit_cast<Stored>(highest);
}

}  // namespace

PixelSample::PixelSample(const RawImage& image, Rect region) {
  constexpr int kRuns = 32, kLength = 32;
  constexpr int kLag = 2;  // past the pattern of odd and even columns
  const int runs = std::min(kRuns, region.height), length = std::min(kLength, region.width);
  std::vector<std::pair<float, float>> pairs;
  for (std::int64_t k = 0; k < runs; ++k) {
    const auto x = static_cast<int>(k * 13 % kRuns * (region.width - length) / (kRuns - 1));
    const auto y = static_cast<int>((2 * k + 1) * region.height / runs / 2);
    const Image<float> run = RunOfPixels(image, region.x + x, region.y + y, length);
    for (int at = 0; at < length; ++at) {
      if (!std::isfinite(run(at, 0))) continue;
      values_.push_back(run(at, 0));
      if (at >= kLag && std::isfinite(run(at - kLag, 0))) pairs.emplace_back(run(at, 0), run(at - kLag, 0));
    }
  }
  if (values_.empty()) return;
  level_ = MiddleValue(values_);

  const float highest = std::ranges::max(values_);
  std::vector<float> differences;
  for (const auto& [a, b] : pairs) {
    if (a < highest && b < highest) differences.push_back(std::abs(a - b));
  }
  noise_ = differences.empty() ? 0 : NoiseOfDifferences(differences);
  const auto differing = std::ssize(differences) - std::ranges::count(differences, 0.f);
  // A ramp's differences are all alike.
  noisy_ = differing >= 8 && 4 * differing > std::ssize(differences) &&
           std::ranges::min(differences) < 0.5 * std::ranges::max(differences);
}

bool PixelSample::AreWhole(double factor) const {
  return std::ranges::all_of(
      values_, [&](double value) { return std::abs(value * factor - std::rint(value * factor)) < 0.02; });
}

int PixelSample::Step(double factor) const {
  if (!noisy_ || !AreWithin(-1e7 / factor, 1e7 / factor)) return 1;
  constexpr unsigned kLargest = 256;  // 8 bits in 16
  unsigned bits = kLargest;
  for (const double value : values_) bits |= static_cast<unsigned>(std::lrint((value - level_) * factor));
  return 1 << std::countr_zero(bits);
}

bool PixelSample::AreWithin(double lowest, double highest) const {
  return std::ranges::all_of(values_, [&](double value) { return value >= lowest && value <= highest; });
}

Image<float> RunOfPixels(const RawImage& image, int x, int y, int length) {
  RawImage run = image;
  run.pixels = image.pixels.Slice(OffsetOfPixel(image, x, y),
                                  static_cast<std::size_t>(length) * BytesPerPixel(image.type));
  run.width = length, run.height = run.planes = 1;
  return ToFloat(run);
}

double HighestInRun(const RawImage& image, int x, int y, int length) {
  const std::byte* const run = image.pixels.bytes.data() + OffsetOfPixel(image, x, y);
  const long double stored = WithStoredType(
      image.type, [&]<class Stored>(Stored) { return HighestStored<Stored>(image, run, length); });
  return static_cast<double>(image.bzero + image.bscale * stored);
}

}  // namespace nightjar
