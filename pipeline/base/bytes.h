// Untyped memory, in either byte order.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

#include "pipeline/base/image.h"

namespace nightjar {

static_assert(std::endian::native == std::endian::little);

template <class T>
inline T SwapBytes(T value) {
  if constexpr (sizeof(T) == 2) {
    return std::bit_cast<T>(__builtin_bswap16(std::bit_cast<std::uint16_t>(value)));
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(__builtin_bswap32(std::bit_cast<std::uint32_t>(value)));
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(__builtin_bswap64(std::bit_cast<std::uint64_t>(value)));
  } else {
    return value;
  }
}

// From any alignment.
template <class T>
inline T Load(const std::byte* at, bool big_endian = true) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return big_endian ? SwapBytes(value) : value;
}

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const std::byte> AsBytes(std::string_view text) {
  return std::as_bytes(std::span(text.data(), text.size()));
}

// Not cleared, so that pages cost nothing until they are written.
class Buffer {
 public:
  explicit Buffer(std::size_t size);

  std::byte* data() const { return storage_.get(); }
  std::size_t size() const { return size_; }
  SharedBytes Share() const { return {storage_, {data(), size_}}; }

 private:
  std::shared_ptr<std::byte[]> storage_;
  std::size_t size_;
};

}  // namespace nightjar
