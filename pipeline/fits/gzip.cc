#include "pipeline/fits/gzip.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"

namespace nightjar {
namespace {

libdeflate_decompressor* ThreadDecompressor() {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  return decompressor.get();
}

// libdeflate is three times as fast as zlib, but needs the size beforehand and cannot say what went wrong.
std::optional<SharedBytes> GunzipAtOnce(std::span<const std::byte> packed, std::size_t max_bytes) {
  if (packed.size() < 18) return std::nullopt;
  const std::size_t size = Load<std::uint32_t>(&packed[packed.size() - 4], false);
  if (size > std::min(max_bytes, (std::size_t{32} << 20) + 8 * packed.size())) return std::nullopt;
  const Buffer out(size);
  std::size_t used = 0;
  const auto result = libdeflate_gzip_decompress_ex(ThreadDecompressor(), packed.data(), packed.size(),
                                                    out.data(), size, &used, nullptr);
  if (result != LIBDEFLATE_SUCCESS || used != packed.size()) return std::nullopt;
  return out.Share();
}

}  // namespace

bool IsGzip(std::span<const std::byte> bytes) {
  return AsText(bytes).starts_with("\x1f\x8b");
}

std::optional<std::size_t> InflateInto(std::span<const std::byte> packed, std::span<std::byte> out) {
  const auto decompress = IsGzip(packed) ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
  std::size_t size = 0;
  if (decompress(ThreadDecompressor(), packed.data(), packed.size(), out.data(), out.size(), &size) !=
      LIBDEFLATE_SUCCESS) {
    return std::nullopt;
  }
  return size;
}

absl::StatusOr<SharedBytes> Gunzip(std::span<const std::byte> packed, std::size_t max_bytes,
                                   const std::function<bool(const SharedBytes&)>& has_enough) {
  // A long file shows its beginning first, which may say that the rest is not worth unpacking.
  constexpr std::size_t kLongFile = 4 << 20, kFirstStep = 64 << 10;
  const std::span<const std::byte> whole_file = packed;
  if (packed.size() < kLongFile) {
    if (auto whole = GunzipAtOnce(whole_file, max_bytes)) return *std::move(whole);
  }

  z_stream stream = {};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  constexpr std::size_t kStep = std::size_t{1} << 30;  // zlib counts in 32 bits
  Buffer out(std::min(kFirstStep, max_bytes + 1));
  for (std::size_t size = 0;;) {
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream.avail_in = std::min(packed.size(), kStep);
    stream.next_out = reinterpret_cast<Bytef*>(out.data() + size);
    stream.avail_out = std::min(out.size() - size, kStep);
    const int result = inflate(&stream, Z_NO_FLUSH);
    packed = packed.subspan(reinterpret_cast<const std::byte*>(stream.next_in) - packed.data());
    size = reinterpret_cast<std::byte*>(stream.next_out) - out.data();

    if (size > max_bytes) return BadInput("unpacks to more than the limit of {} bytes", max_bytes);
    if (result == Z_STREAM_END) {
      if (!IsGzip(packed)) return out.Share().Slice(0, size);
      inflateReset(&stream);
    } else if (result != Z_OK && result != Z_BUF_ERROR) {
      return BadInput("the gzip data are corrupt ({})", stream.msg ? stream.msg : "no cause given");
    } else if (packed.empty() && size < out.size()) {
      return absl::OutOfRangeError("the gzip data end too soon");
    }
    if (size == out.size()) {
      if (has_enough(out.Share())) return out.Share();
      if (size == kFirstStep && whole_file.size() >= kLongFile) {
        if (auto whole = GunzipAtOnce(whole_file, max_bytes)) return *std::move(whole);
      }
      const Buffer larger(std::min(2 * size, max_bytes + 1));
      std::memcpy(larger.data(), out.data(), size);
      out = larger;
    }
  }
}

}  // namespace nightjar
