// Floats are rounded in place and stored as GZIP_2, which to a reader is lossless. The standard's own
// quantisation, as CFITSIO does it, guesses the noise from the pixels, and astropy before 5.3 reads its NaN
// as a plausible number.
#include "pipeline/products/compression.h"

#include <libdeflate.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"
#include "pipeline/products/checksum.h"
#include "pipeline/products/header_builder.h"

namespace nightjar {
namespace {

// To a power of two, so that the low bits are zeros.
float RoundedToNoise(float value, float variance) {
  constexpr std::uint32_t kExponent = 0x7f800000;
  if (!(variance > 0 && std::isfinite(variance))) return value;
  const auto step = std::bit_cast<float>(std::bit_cast<std::uint32_t>(std::sqrt(variance) / 8) & kExponent);
  const float steps = value / step;
  return std::abs(steps) < 1 << 23 ? std::rint(steps) * step + 0.f : value;  // the sum turns -0 into 0
}

float RoundedToTwoBytes(float value) {
  const auto rounded = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x8000) & 0xffff0000);
  return std::isnormal(value) && std::isfinite(rounded) ? rounded : value;
}

std::string Gzipped(std::span<const std::byte> bytes) {
  thread_local const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const Buffer packed(libdeflate_gzip_compress_bound(compressor.get(), bytes.size()));
  const std::size_t size =
      libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(), packed.data(), packed.size());
  return std::string(AsText({packed.data(), size}));
}

template <class Number>
void AppendBigEndian(Number value, std::string& bytes) {
  bytes += AsText(std::bit_cast<std::array<std::byte, sizeof value>>(SwapBytes(value)));
}

// They divide the height, since DS9 garbles a GZIP_2 tile that is cut short.
int RowsInTile(const Hdu& hdu) {
  constexpr int kMostPixels = 1 << 16;
  int rows = std::max(kMostPixels / hdu.width, 1);
  while (hdu.height % rows != 0) --rows;
  return rows;
}

// An image extension, in tiles of whole rows.
class TiledUnit {
 public:
  TiledUnit(const FitsFile& file, const Hdu& hdu) : hdu_(hdu), tile_rows_(RowsInTile(hdu)) {
    if (hdu.bitpix != -32) return;
    const auto name = hdu.header.Text("EXTNAME");
    keeps_two_bytes_ = name == "VAR" || name == "WHT";
    for (const Hdu& other : file.hdus) {
      if (name == "SCI" && other.header.Text("EXTNAME") == "VAR" && other.bitpix == -32 &&
          !other.compressed && other.header.Integer("EXTVER") == hdu.header.Integer("EXTVER") &&
          other.data.bytes.size() == hdu.data.bytes.size())
        variance_ = other.data.bytes.data();
    }
  }

  void AppendTo(std::string& file) const {
    const std::size_t pixels = static_cast<std::size_t>(tile_rows_) * hdu_.width;
    std::vector<std::string> tiles(static_cast<std::size_t>(hdu_.height / tile_rows_) * hdu_.planes);
    tbb::parallel_for(std::size_t{0}, tiles.size(),
                      [&](std::size_t k) { tiles[k] = Gzipped(Shuffled(k * pixels, pixels)); });
    std::string data;
    std::uint64_t heap_bytes = 0, longest = 0;
    for (const std::string& tile : tiles) {
      AppendBigEndian<std::uint64_t>(tile.size(), data), AppendBigEndian(heap_bytes, data);
      heap_bytes += tile.size(), longest = std::max<std::uint64_t>(longest, tile.size());
    }
    data.reserve(data.size() + heap_bytes);
    for (std::string& tile : tiles) data += std::exchange(tile, {});
    file.append(SealedHeader(Cards(tiles.size(), heap_bytes, longest), AddToChecksum(0, AsBytes(data))))
        .append(data);
  }

 private:
  // Every pixel's first byte, then every second byte, and so on.
  std::vector<std::byte> Shuffled(std::size_t first, std::size_t count) const {
    const std::size_t width = std::abs(hdu_.bitpix) / 8;
    const std::byte* from = hdu_.data.bytes.data() + first * width;
    std::vector<float> rounded(variance_ || keeps_two_bytes_ ? count : 0);
    for (std::size_t k = 0; k < rounded.size(); ++k) {
      const auto value = Load<float>(from + k * width);
      rounded[k] = SwapBytes(variance_ ? RoundedToNoise(value, Load<float>(variance_ + (first + k) * width))
                                       : RoundedToTwoBytes(value));
    }
    if (!rounded.empty()) from = std::as_bytes(std::span(rounded)).data();
    std::vector<std::byte> shuffled(count * width);
    for (std::size_t byte = 0; byte < width; ++byte) {
      for (std::size_t k = 0; k < count; ++k) shuffled[byte * count + k] = from[k * width + byte];
    }
    return shuffled;
  }

  std::string Cards(std::size_t tiles, std::size_t heap_bytes, std::size_t longest) const {
    HeaderBuilder header;
    const auto count = [&](const std::string& name, auto value) {
      header.Set({name, static_cast<std::int64_t>(value), ""});
    };
    const auto text = [&](const std::string& name, const std::string& value) {
      header.Set({name, value, ""});
    };
    text("XTENSION", "BINTABLE"), count("BITPIX", 8), count("NAXIS", 2), count("NAXIS1", 16),
        count("NAXIS2", tiles);
    count("PCOUNT", heap_bytes), count("GCOUNT", 1), count("TFIELDS", 1);
    text("TTYPE1", "COMPRESSED_DATA"), text("TFORM1", fmt::format("1QB({})", longest));
    header.Set({"ZIMAGE", true, "a tile-compressed image"});
    const int image[] = {hdu_.width, hdu_.height, hdu_.planes}, tile[] = {hdu_.width, tile_rows_, 1};
    const int axes = hdu_.header.Has("NAXIS3") ? 3 : 2;
    text("ZTENSION", "IMAGE"), count("ZBITPIX", hdu_.bitpix), count("ZNAXIS", axes);
    for (int axis = 0; axis < axes; ++axis) count(fmt::format("ZNAXIS{}", axis + 1), image[axis]);
    count("ZPCOUNT", 0), count("ZGCOUNT", 1), text("ZCMPTYPE", "GZIP_2");
    for (int axis = 0; axis < axes; ++axis) count(fmt::format("ZTILE{}", axis + 1), tile[axis]);
    if (hdu_.bitpix < 0) text("ZQUANTIZ", "NONE");
    std::string cards = header.Cards();
    for (std::size_t k = 0; k < hdu_.header.size(); ++k) {
      const std::string_view card = hdu_.header.card(k);
      if (!IsOneOf(SplitCard(card).keyword,
                   "XTENSION BITPIX NAXIS NAXIS1 NAXIS2 NAXIS3 PCOUNT GCOUNT CHECKSUM DATASUM"))
        cards += card;
    }
    return cards;
  }

  const Hdu& hdu_;
  const int tile_rows_;
  const std::byte* variance_ = nullptr;  // of a SCI that has one
  bool keeps_two_bytes_ = false;
};

}  // namespace

absl::StatusOr<SharedBytes> CompressProduct(const SharedBytes& product) {
  constexpr std::size_t kVast = std::size_t{1} << 40;  // a mosaic outgrows any frame
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile parsed,
                            ParseFits(product, {.max_pixels = kVast, .max_bytes = kVast}));
  std::string file;
  file.reserve(product.bytes.size());  // costs nothing until it is written, and spares the copies of growing
  for (const Hdu& hdu : parsed.hdus) {
    if (hdu.index > 0 && hdu.has_pixels() && !hdu.compressed) {
      TiledUnit(parsed, hdu).AppendTo(file);
    } else {
      file += AsText(hdu.whole.bytes);
    }
    file.resize(PaddedSize(file.size()));
  }
  return SharedBytes::Own(std::move(file));
}

}  // namespace nightjar
