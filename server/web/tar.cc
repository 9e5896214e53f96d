#include "server/web/tar.h"

#include <fmt/core.h>

namespace nightjar::web {
namespace {

constexpr std::size_t kTarBlock = 512, kLongestTarPath = 100;  // bytes

// Twelve bytes: octal where that fits, which is below 8 GiB, and otherwise big-endian after a marker.
std::string TarNumber(std::uint64_t value) {
  if (value < std::uint64_t{1} << 33) return fmt::format("{:011o} ", value);
  std::string bytes(12, '\0');
  bytes.front() = '\x80';
  for (auto byte = bytes.rbegin(); value > 0; value >>= 8) *byte++ = static_cast<char>(value);
  return bytes;
}

std::string TarBlock(char type, const std::string& path, std::uint64_t size, absl::Time modified) {
  constexpr std::size_t kMode = 100, kChecksum = 148, kMagic = 257;  // offsets
  std::string block(kTarBlock, '\0');
  const auto put = [&](std::size_t offset, const std::string& text) {
    block.replace(offset, text.size(), text);
  };
  put(0, path.substr(0, kLongestTarPath));
  // Mode, user, group, size, time, a blank checksum, and type.
  put(kMode, fmt::format("0000644 0000000 0000000 {}{}{:8}{}", TarNumber(size),
                         TarNumber(absl::ToUnixSeconds(modified)), "", type));
  put(kMagic, "ustar  ");
  unsigned sum = 0;
  for (const char byte : block) sum += static_cast<unsigned char>(byte);
  put(kChecksum, fmt::format("{:06o}", sum) + '\0');
  return block;
}

}  // namespace

std::string TarHeader(const std::string& path, std::uint64_t size, absl::Time modified) {
  std::string header;
  // A long path goes first, as the contents of an entry of its own.
  if (path.size() > kLongestTarPath)
    header =
        TarBlock('L', "././@LongLink", path.size() + 1, modified) + path + '\0' + TarPadding(path.size() + 1);
  return header + TarBlock('0', path, size, modified);
}

std::string TarPadding(std::uint64_t size) {
  std::string zeros((kTarBlock - size % kTarBlock) % kTarBlock, '\0');
  return zeros;
}

std::string TarEnd() {
  std::string zeros(2 * kTarBlock, '\0');
  return zeros;
}

}  // namespace nightjar::web
