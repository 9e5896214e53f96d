#include "pipeline/fits/tiles/tiled_image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/gzip.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/tiles/codecs.h"
#include "pipeline/fits/tiles/table.h"
#include "pipeline/frame/stored_type.h"

namespace nightjar {
namespace {

using Bytes = std::span<const std::byte>;
using Extent = std::array<std::size_t, 3>;

// The noise that was added before floats were rounded: the standard's fixed sequence.
class Dither {
 public:
  explicit Dither(std::size_t start) : restart_(start % kLength) { Restart(); }

  double Next() {
    const double value = Sequence()[position_];
    if (++position_ == kLength) {
      restart_ = (restart_ + 1) % kLength;
      Restart();
    }
    return value;
  }

  static constexpr std::size_t kLength = 10000;

 private:
  static const std::vector<float>& Sequence() {
    static const std::vector<float> sequence = [] {
      std::vector<float> values(kLength);
      std::uint64_t seed = 1;
      for (float& value : values) {
        seed = seed * 16807 % 2147483647;
        value = static_cast<float>(static_cast<double>(seed) / 2147483647);
      }
      return values;
    }();
    return sequence;
  }

  void Restart() { position_ = static_cast<std::size_t>(Sequence()[restart_] * 500); }

  std::size_t restart_, position_ = 0;
};

std::int64_t CodecParameter(const Header& header, std::string_view name, std::int64_t fallback) {
  for (int i = 1; const auto found = header.Text(fmt::format("ZNAME{}", i)); ++i) {
    if (UpperCase(*found) == name) return header.Integer(fmt::format("ZVAL{}", i)).value_or(0);
  }
  return fallback;
}

// A number that is given either for each tile or once in the header.
struct TileNumber {
  TileNumber(const Header& header, const TileTable& table, std::string_view name)
      : column(table.Find(name)), common(header.Number(name)) {}

  const TileTable::Column* column;
  std::optional<double> common;
};

class TileDecoder {
 public:
  TileDecoder(const Header& header, const TileTable& table, const RawImage& format)
      : table_(table),
        format_(format),
        codec_(UpperCase(header.Text("ZCMPTYPE").value_or(""))),
        quantisation_(UpperCase(header.Text("ZQUANTIZ").value_or(""))),
        dither_seed_(static_cast<std::size_t>(header.Integer("ZDITHER0").value_or(1))),
        rice_bytes_(CodecParameter(header, "BYTEPIX", 4)),
        rice_block_(CodecParameter(header, "BLOCKSIZE", 32)),
        scale_(header, table, "ZSCALE"),
        zero_(header, table, "ZZERO"),
        blank_(header, table, "ZBLANK") {}

  absl::Status Check() const {
    if (!IsOneOf(codec_, "RICE_1 RICE_ONE GZIP_1 GZIP_2 PLIO_1 HCOMPRESS_1 NOCOMPRESS")) {
      return BadInput("ZCMPTYPE is '{:.40}', which is no known compression", codec_);
    }
    if (codec_.starts_with("RICE") &&
        (rice_block_ < 1 || rice_bytes_ < 1 || rice_bytes_ == 3 || rice_bytes_ > 4)) {
      return BadInput("Rice with BLOCKSIZE {} and BYTEPIX {} cannot be read", rice_block_, rice_bytes_);
    }
    if (!quantisation_.empty() &&
        !IsOneOf(quantisation_, "NONE NO_DITHER SUBTRACTIVE_DITHER_1 SUBTRACTIVE_DITHER_2")) {
      return BadInput("ZQUANTIZ is '{:.40}', which is no known method", quantisation_);
    }
    return absl::OkStatus();
  }

  // PLIO holds no negative values, so it has two conventions for unsigned 16-bit pixels. By the standard and
  // astropy, it holds them less BZERO, and they must all be 32768 or more. CFITSIO gives it them as they are.
  // Values that no signed pixel could have show the second, and otherwise the spacing of CFITSIO's comments.
  void SettlePlioConvention(const Header& header, std::size_t tile_pixels) {
    if (codec_ != "PLIO_1" || format_.type != PixelType::kInt16 || format_.bzero != 32768) return;
    holds_unsigned_ = Contains(header.Comment("TTYPE1"), "field   1");
    integers_.resize(tile_pixels);
    for (std::size_t row = 0; row < table_.rows() && !holds_unsigned_; ++row) {
      const auto coded = table_.Array(table_.Find("COMPRESSED_DATA"), row);
      holds_unsigned_ = coded && DecodePlio(*coded, integers_) &&
                        *std::max_element(integers_.begin(), integers_.end()) > 32767;
    }
  }

  // False when the tile is damaged.
  template <class T>
  bool Decode(std::size_t row, std::span<T> out) {
    const auto coded = table_.Array(table_.Find("COMPRESSED_DATA"), row);
    if (!coded) return false;
    if (coded->empty()) return DecodeFallback(row, out);
    const bool quantised =
        std::is_floating_point_v<T> && (scale_.column || scale_.common) && quantisation_ != "NONE";
    if (std::is_floating_point_v<T> && !quantised) {
      const auto plain = Unpack(*coded, out.size());
      return plain && LoadAll<T>(*plain, out);
    }
    integers_.resize(out.size());
    if (!DecodeIntegers(*coded)) return false;
    if constexpr (std::is_floating_point_v<T>) {
      return Dequantise(row, out);
    } else {
      const std::int64_t offset = holds_unsigned_ ? 32768 : 0;
      std::transform(integers_.begin(), integers_.end(), out.begin(), [&](std::int64_t value) {
        // Lossy HCOMPRESS can overshoot the type.
        return static_cast<T>(std::clamp<std::int64_t>(value - offset, std::numeric_limits<T>::min(),
                                                       std::numeric_limits<T>::max()));
      });
      return true;
    }
  }

 private:
  template <class Stored, class T>
  static bool LoadAll(Bytes bytes, std::span<T> out) {
    if (bytes.size() != out.size() * sizeof(Stored)) return false;
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = Load<Stored>(&bytes[i * sizeof(Stored)]);
    return true;
  }

  // A tile that could not be quantised is stored without loss, in a column of its own.
  template <class T>
  bool DecodeFallback(std::size_t row, std::span<T> out) {
    auto bytes = table_.Array(table_.Find("GZIP_COMPRESSED_DATA"), row);
    if (!bytes) return false;
    bytes =
        bytes->empty() ? table_.Array(table_.Find("UNCOMPRESSED_DATA"), row) : Inflate(*bytes, out.size());
    return bytes && LoadAll<T>(*bytes, out);
  }

  std::optional<Bytes> Inflate(Bytes coded, std::size_t count) {
    inflated_.resize(count * std::max(BytesPerPixel(format_.type), 4));
    const auto size = InflateInto(coded, inflated_);
    if (!size) return std::nullopt;
    return Bytes(inflated_).first(*size);
  }

  // The big-endian bytes of `count` values, for the codecs that work on bytes.
  std::optional<Bytes> Unpack(Bytes coded, std::size_t count) {
    if (codec_ == "NOCOMPRESS") return coded;
    if (!codec_.starts_with("GZIP")) return std::nullopt;
    const auto bytes = Inflate(coded, count);
    if (!bytes || codec_ == "GZIP_1") return bytes;
    // GZIP_2 stores every value's first byte, then every second byte, and so on.
    const std::size_t width = bytes->size() / count;
    unshuffled_.resize(bytes->size());
    for (std::size_t byte = 0; byte < width; ++byte) {
      for (std::size_t i = 0; i < count; ++i) unshuffled_[i * width + byte] = (*bytes)[byte * count + i];
    }
    return Bytes(unshuffled_);
  }

  bool DecodeIntegers(Bytes coded) {
    const std::span<std::int64_t> out(integers_);
    if (codec_.starts_with("RICE")) return DecodeRice(coded, static_cast<int>(rice_bytes_), rice_block_, out);
    if (codec_ == "PLIO_1") return DecodePlio(coded, out);
    if (codec_ == "HCOMPRESS_1") return DecodeHcompress(coded, out);
    const auto plain = Unpack(coded, out.size());
    return plain && (LoadAll<std::uint8_t>(*plain, out) || LoadAll<std::int16_t>(*plain, out) ||
                     LoadAll<std::int32_t>(*plain, out) || LoadAll<std::int64_t>(*plain, out));
  }

  std::optional<double> ValueOf(const TileNumber& number, std::size_t row) const {
    return number.column ? table_.Number(number.column, row) : number.common;
  }

  template <class T>
  bool Dequantise(std::size_t row, std::span<T> out) {
    const auto scale = ValueOf(scale_, row);
    if (!scale) return false;
    const double zero = ValueOf(zero_, row).value_or(0), blank = ValueOf(blank_, row).value_or(NAN);
    const bool dithered = quantisation_.starts_with("SUBTRACTIVE");
    const double exact_zero = quantisation_ == "SUBTRACTIVE_DITHER_2" ? -2147483646.0 : NAN;
    Dither dither(row + dither_seed_ % Dither::kLength + Dither::kLength - 1);
    for (std::size_t i = 0; i < out.size(); ++i) {
      const auto stored = static_cast<double>(integers_[i]);
      const double value = (dithered ? stored - dither.Next() + 0.5 : stored) * *scale + zero;
      out[i] = static_cast<T>(stored == blank ? NAN : stored == exact_zero ? 0 : value);
    }
    return true;
  }

  const TileTable& table_;
  const RawImage& format_;
  std::string codec_, quantisation_;
  std::size_t dither_seed_;
  std::int64_t rice_bytes_, rice_block_;
  TileNumber scale_, zero_, blank_;
  bool holds_unsigned_ = false;
  std::vector<std::int64_t> integers_;
  std::vector<std::byte> inflated_, unshuffled_;
};

// Axes after the third are folded into it, which keeps the order of tiles when they are one plane thick.
absl::StatusOr<Extent> TileExtent(const Header& header, const Extent& image) {
  Extent tile = {image[0], 1, 1};
  const std::int64_t axes = header.Integer("ZNAXIS").value_or(0);
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const std::string keyword = fmt::format("ZTILE{}", axis + 1);
    if (!header.Has(keyword)) continue;
    const std::int64_t length = header.Integer(keyword).value_or(0);
    if (length < 1) return BadInput("{} is '{:.40}', which is not a size", keyword, *header.Text(keyword));
    if (axis < 3) tile[axis] = std::min<std::size_t>(length, image[axis]);
    const bool folded =
        axis >= 3 || (axis == 2 && header.Integer("ZNAXIS3") != static_cast<std::int64_t>(image[2]));
    if (folded && length > 1)
      return BadInput("{} is {}: with four axes, tiles must be planes", keyword, length);
  }
  return tile;
}

// Tiles may share their bytes, but a small file whose every tile is the whole heap would take hours.
absl::Status CheckSharing(const Hdu& hdu, const TileTable& table, const Extent& image) {
  const std::size_t most = hdu.data.bytes.size() + 64 * image[0] * image[1] * image[2];
  std::size_t total = 0;
  for (const char* name : {"COMPRESSED_DATA", "GZIP_COMPRESSED_DATA"}) {
    const TileTable::Column* column = table.Find(name);
    for (std::size_t row = 0; column && row < table.rows(); ++row) {
      total += table.Array(column, row).value_or(Bytes()).size();
      if (total > most) return BadInput("the tiles overlap, and hold far more bytes than their pixels need");
    }
  }
  return absl::OkStatus();
}

template <class T>
absl::StatusOr<SharedBytes> Assemble(TileDecoder& decoder, const Extent& image, const Extent& tile) {
  const Buffer buffer(image[0] * image[1] * image[2] * sizeof(T));
  std::vector<T> values;
  std::size_t row = 0;
  for (std::size_t z = 0; z < image[2]; z += tile[2]) {
    for (std::size_t y = 0; y < image[1]; y += tile[1]) {
      for (std::size_t x = 0; x < image[0]; x += tile[0], ++row) {
        const std::size_t width = std::min(tile[0], image[0] - x), height = std::min(tile[1], image[1] - y);
        const std::size_t lines = height * std::min(tile[2], image[2] - z);
        values.resize(width * lines);
        if (!decoder.Decode(row, std::span(values))) return BadInput("tile {} is corrupt", row + 1);
        for (std::size_t line = 0; line < lines; ++line) {
          const std::size_t at = ((z + line / height) * image[1] + y + line % height) * image[0] + x;
          std::memcpy(buffer.data() + at * sizeof(T), &values[line * width], width * sizeof(T));
        }
      }
    }
  }
  return buffer.Share();
}

}  // namespace

absl::StatusOr<SharedBytes> DecodeTiles(const Hdu& hdu, const RawImage& format) {
  NIGHTJAR_ASSIGN_OR_RETURN(const TileTable table, TileTable::Open(hdu));
  const Extent image = {static_cast<std::size_t>(hdu.width), static_cast<std::size_t>(hdu.height),
                        static_cast<std::size_t>(hdu.planes)};
  NIGHTJAR_ASSIGN_OR_RETURN(const Extent tile, TileExtent(hdu.header, image));
  std::size_t tiles = 1;
  for (int axis = 0; axis < 3; ++axis) tiles *= (image[axis] + tile[axis] - 1) / tile[axis];
  if (tiles != table.rows())
    return BadInput("the image needs {} tiles, but there are {}", tiles, table.rows());
  NIGHTJAR_RETURN_IF_ERROR(CheckSharing(hdu, table, image));

  TileDecoder decoder(hdu.header, table, format);
  NIGHTJAR_RETURN_IF_ERROR(decoder.Check());
  decoder.SettlePlioConvention(hdu.header, tile[0] * tile[1] * tile[2]);
  return WithStoredType(format.type, [&]<class T>(T) { return Assemble<T>(decoder, image, tile); });
}

}  // namespace nightjar
