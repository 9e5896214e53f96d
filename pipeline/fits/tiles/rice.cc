// Differences between neighbours, in blocks that each have their own Golomb-Rice parameter.
#include "pipeline/fits/tiles/bit_reader.h"
#include "pipeline/fits/tiles/codecs.h"

namespace nightjar {

bool DecodeRice(std::span<const std::byte> bytes, int value_bytes, std::size_t block_size,
                std::span<std::int64_t> values) {
  const int value_bits = 8 * value_bytes;
  const int parameter_bits = value_bytes == 1 ? 3 : value_bytes == 2 ? 4 : 5;
  const int verbatim = value_bytes == 1 ? 6 : value_bytes == 2 ? 14 : 25;  // the block is not coded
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
