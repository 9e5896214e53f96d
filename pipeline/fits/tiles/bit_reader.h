#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "pipeline/base/bytes.h"

namespace nightjar {

// Most significant bit first. Past the end it gives zeros, and overran() says so.
class BitReader {
 public:
  explicit BitReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  // 0 to 32 bits.
  std::uint32_t Take(int count) {
    const std::uint64_t bits = Peek();
    position_ += count;
    return static_cast<std::uint32_t>(bits >> 1 >> (63 - count));
  }

  // Counts the zeros before the next one, and takes that too.
  std::uint32_t TakeUnary() {
    std::uint32_t zeros = 0;
    while (!overran()) {
      const int run = std::min(std::countl_zero(Peek()), kSureBits);
      zeros += run;
      position_ += run;
      if (run < kSureBits) break;
    }
    ++position_;
    return zeros;
  }

  void AlignToByte() { position_ = (position_ + 7) / 8 * 8; }
  bool overran() const { return position_ > 8 * bytes_.size(); }

 private:
  static constexpr int kSureBits = 56;  // of those that Peek gives

  std::uint64_t Peek() const {
    const std::size_t at = position_ / 8;
    if (at + 8 <= bytes_.size()) return Load<std::uint64_t>(&bytes_[at]) << position_ % 8;
    std::byte tail[8] = {};
    if (at < bytes_.size()) std::memcpy(tail, &bytes_[at], bytes_.size() - at);
    return Load<std::uint64_t>(tail) << position_ % 8;
  }

  std::span<const std::byte> bytes_;
  std::size_t position_ = 0;  // bits
};

}  // namespace nightjar
