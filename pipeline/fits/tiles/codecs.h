// Each fills `values` from one tile's bytes, and returns false when they are damaged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nightjar {

// `value_bytes` is 1, 2 or 4, and `block_size` positive.
bool DecodeRice(std::span<const std::byte> bytes, int value_bytes, std::size_t block_size,
                std::span<std::int64_t> values);
bool DecodePlio(std::span<const std::byte> bytes, std::span<std::int64_t> values);
bool DecodeHcompress(std::span<const std::byte> bytes, std::span<std::int64_t> values);

}  // namespace nightjar
