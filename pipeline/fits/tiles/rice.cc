// Differences between neighbours, in blocks that each have their own Golomb-Rice parameter.
#include <algorithm>
#include <array>
#include <bit>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/tiles/bit_reader.h"
#include "pipeline/fits/tiles/codecs.h"

namespace nightjar {
namespace {

struct RiceFormat {
  explicit RiceFormat(int value_bytes)
      : value_bits(8 * value_bytes),
        parameter_bits(value_bytes == 1   ? 3
                       : value_bytes == 2 ? 4
                                          : 5),
        verbatim(value_bytes == 1   ? 6
                 : value_bytes == 2 ? 14
                                    : 25) {}

  int value_bits, parameter_bits;
  int verbatim;  // the parameter of a block that is not coded
};

// Most significant bit first.
class BitWriter {
 public:
  explicit BitWriter(std::size_t most_bytes) : bytes_(most_bytes + sizeof pending_, '\0') {}

  // `value` has no more than `bits`, which are 1 to 32.
  void Put(std::uint32_t value, int bits) {
    pending_ |= std::uint64_t{value} << (64 - count_ - bits), count_ += bits;
    const std::uint64_t word = SwapBytes(pending_);
    std::memcpy(bytes_.data() + size_, &word, sizeof word);
    size_ += count_ / 8, pending_ <<= count_ & ~7, count_ %= 8;
  }

  std::string Finish() const { return bytes_.substr(0, size_ + (count_ > 0 ? 1 : 0)); }

 private:
  std::uint64_t pending_ = 0;
  int count_ = 0;
  std::string bytes_;
  std::size_t size_ = 0;
};

void PutBlock(std::span<const std::uint32_t> block, RiceFormat format, BitWriter& writer) {
  std::uint64_t sum = 0;
  for (const std::uint32_t folded : block) sum += folded;
  if (sum == 0) return writer.Put(0, format.parameter_bits);
  // With so many low bits, the unary parts average under three bits, and no block outgrows its values.
  const int low_bits = std::min(static_cast<int>(std::bit_width(sum / block.size() / 2)), format.verbatim);
  writer.Put(low_bits + 1, format.parameter_bits);
  for (const std::uint32_t folded : block) {
    if (low_bits == format.verbatim) {
      writer.Put(folded, format.value_bits);
      continue;
    }
    std::uint32_t zeros = folded >> low_bits;
    for (; zeros > 6; zeros -= 6) writer.Put(0, 6);
    writer.Put(1U << low_bits | (folded & ((1U << low_bits) - 1)), static_cast<int>(zeros) + 1 + low_bits);
  }
}

}  // namespace

std::string EncodeRice(std::span<const std::int32_t> values, int value_bytes) {
  const RiceFormat format(value_bytes);
  const int unused = 32 - format.value_bits;
  BitWriter writer((values.size() + 2) * (value_bytes + 1));
  auto previous = static_cast<std::uint32_t>(values.front());
  writer.Put(previous << unused >> unused, format.value_bits);
  std::array<std::uint32_t, kRiceBlock> block;
  for (std::size_t count = 0; !values.empty(); values = values.subspan(count)) {
    count = std::min(kRiceBlock, values.size());
    for (std::size_t k = 0; k < count; ++k) {
      const auto value = static_cast<std::uint32_t>(values[k]);
      const std::int32_t step = static_cast<std::int32_t>((value - previous) << unused) >> unused;
      block[k] = static_cast<std::uint32_t>(step) << 1 ^ static_cast<std::uint32_t>(step >> 31);
      previous = value;
    }
    PutBlock(std::span(block).first(count), format, writer);
  }
  return writer.Finish();
}

bool DecodeRice(std::span<const std::byte> bytes, int value_bytes, std::size_t block_size,
                std::span<std::int64_t> values) {
  const auto [value_bits, parameter_bits, verbatim] = RiceFormat(value_bytes);
  BitReader reader(bytes);
  std::uint32_t previous = reader.Take(value_bits);
  while (!values.empty() && !reader.overran()) {
    const int low_bits = static_cast<int>(reader.Take(parameter_bits)) - 1;  // -1: the block is constant
    if (low_bits > verbatim) return false;
    const auto block = values.first(std::min(block_size, values.size()));
    for (std::int64_t& value : block) {
      std::uint32_t folded = 0;  // 0, -1, 1, -2, ... as 0, 1, 2, 3, ...
      if (low_bits == verbatim) {
        folded = reader.Take(value_bits);
      } else if (low_bits >= 0) {
        folded = reader.TakeUnary() << low_bits;
        folded |= reader.Take(low_bits);
      }
      previous += (folded >> 1) ^ (0U - (folded & 1));
      value = value_bytes == 1   ? static_cast<std::uint8_t>(previous)
              : value_bytes == 2 ? static_cast<std::int16_t>(previous)
                                 : static_cast<std::int32_t>(previous);
    }
    values = values.subspan(block.size());
  }
  return !reader.overran();
}

}  // namespace nightjar
