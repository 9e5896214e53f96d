// CFITSIO would guess each tile's noise from its pixels, which fails in a galaxy or a crowd. A product knows
// it.
#include "pipeline/products/compression.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/tiles/codecs.h"
#include "pipeline/fits/tiles/dither.h"
#include "pipeline/products/checksum.h"
#include "pipeline/products/header_builder.h"

namespace nightjar {
namespace {

// Just below the values that are stored, since a far one would spoil its whole block.
constexpr std::int32_t kBlankLevel = -1;

// A tile is a row.
struct RiceTile {
  std::string bytes;
  double step = 1, zero = 0;
};

std::size_t RowsOf(const Hdu& hdu) {
  return static_cast<std::size_t>(hdu.height) * hdu.planes;
}

template <class T>
T ValueAt(const Hdu& hdu, std::size_t row, int column) {
  return Load<T>(hdu.data.bytes.data() + (row * hdu.width + column) * sizeof(T));
}

// Of each row, or of the whole plane for a row that has none.
std::vector<float> LeastPositive(const Hdu& hdu) {
  std::vector<float> least(RowsOf(hdu));
  tbb::parallel_for(std::size_t{0}, least.size(), [&](std::size_t row) {
    float lowest = INFINITY;
    for (int x = 0; x < hdu.width; ++x) {
      if (const auto value = ValueAt<float>(hdu, row, x); value > 0 && value < lowest) lowest = value;
    }
    least[row] = lowest;
  });
  const float overall = std::ranges::min(least);
  std::ranges::replace(least, INFINITY, overall);
  return least;
}

// With a dither, the levels count from the row's lowest value. Without, they count from 0, which stays exact.
// Nothing when a value has no level.
std::optional<RiceTile> RoundRow(const Hdu& hdu, std::size_t row, double step, bool dithered) {
  float lowest = dithered ? INFINITY : 0;
  for (int x = 0; x < hdu.width && dithered; ++x) lowest = std::min(lowest, ValueAt<float>(hdu, row, x));
  const double zero = std::isfinite(lowest) ? lowest : 0, per_step = 1 / step;
  std::vector<std::int32_t> levels(hdu.width);
  Dither dither(row);
  for (int x = 0; x < hdu.width; ++x) {
    const double level = (ValueAt<float>(hdu, row, x) - zero) * per_step + (dithered ? dither.Next() : 0.5);
    if (level < 0 || level >= INT32_MAX) return std::nullopt;
    levels[x] = std::isnan(level) ? kBlankLevel : static_cast<std::int32_t>(level);
  }
  return RiceTile{EncodeRice(levels, 4), step, zero};
}

RiceTile CodeFlagRow(const Hdu& hdu, std::size_t row) {
  std::vector<std::int32_t> values(hdu.width);
  for (int x = 0; x < hdu.width; ++x) values[x] = ValueAt<std::int16_t>(hdu, row, x);
  return {EncodeRice(values, 2)};
}

// Empty when a row cannot be coded.
std::vector<RiceTile> CodeRows(const Hdu& hdu,
                               const std::function<std::optional<RiceTile>(std::size_t)>& code) {
  std::vector<RiceTile> tiles(RowsOf(hdu));
  std::atomic<bool> whole = true;
  tbb::parallel_for(std::size_t{0}, tiles.size(), [&](std::size_t row) {
    std::optional<RiceTile> tile = code(row);
    if (!tile) whole = false;
    tiles[row] = std::move(tile).value_or(RiceTile());
  });
  if (!whole) tiles.clear();
  return tiles;
}

std::string NameOfUnit(const Hdu& hdu) {
  return hdu.header.Text("EXTNAME").value_or("");
}

// Empty for an HDU that is to be copied.
std::vector<RiceTile> TilesOf(const FitsFile& file, const Hdu& hdu) {
  constexpr double kStepsInSigma = 4, kStepsInLeast = 128;
  if (hdu.index == 0 || !hdu.has_pixels() || hdu.compressed) return {};
  const std::string name = NameOfUnit(hdu);
  if (hdu.bitpix == 16) return CodeRows(hdu, [&](std::size_t row) { return CodeFlagRow(hdu, row); });
  const bool science = name == "SCI";
  if (!science && name != "VAR" && name != "WHT") return {};
  const auto gauge = std::ranges::find_if(file.hdus, [&](const Hdu& other) {
    return NameOfUnit(other) == (science ? "VAR" : name) && other.bitpix == -32 && !other.compressed &&
           other.header.Integer("EXTVER") == hdu.header.Integer("EXTVER") && other.width == hdu.width &&
           RowsOf(other) == RowsOf(hdu);
  });
  if (hdu.bitpix != -32 || gauge == file.hdus.end()) return {};
  const std::vector<float> least = LeastPositive(*gauge);
  if (std::isinf(least.front())) return {};
  return CodeRows(hdu, [&](std::size_t row) {
    return RoundRow(hdu, row, science ? std::sqrt(least[row]) / kStepsInSigma : least[row] / kStepsInLeast,
                    science);
  });
}

std::string TiledCards(const Hdu& hdu, std::size_t row_bytes, std::size_t heap_bytes, std::size_t longest) {
  const bool rounded = hdu.bitpix < 0;
  HeaderBuilder header;
  const auto count = [&](const std::string& name, auto value) {
    header.Set({name, static_cast<std::int64_t>(value), ""});
  };
  const auto text = [&](const std::string& name, const std::string& value) { header.Set({name, value, ""}); };
  text("XTENSION", "BINTABLE"), count("BITPIX", 8), count("NAXIS", 2), count("NAXIS1", row_bytes);
  count("NAXIS2", RowsOf(hdu)), count("PCOUNT", heap_bytes), count("GCOUNT", 1),
      count("TFIELDS", rounded ? 3 : 1);
  text("TTYPE1", "COMPRESSED_DATA"), text("TFORM1", fmt::format("1QB({})", longest));
  if (rounded) text("TTYPE2", "ZSCALE"), text("TFORM2", "1D"), text("TTYPE3", "ZZERO"), text("TFORM3", "1D");
  header.Set({"ZIMAGE", true, "a tile-compressed image"});
  const int lengths[] = {hdu.width, hdu.height, hdu.planes}, axes = hdu.planes > 1 ? 3 : 2;
  text("ZTENSION", "IMAGE"), count("ZBITPIX", hdu.bitpix), count("ZNAXIS", axes);
  for (int axis = 0; axis < axes; ++axis) count(fmt::format("ZNAXIS{}", axis + 1), lengths[axis]);
  count("ZPCOUNT", 0), count("ZGCOUNT", 1);
  for (int axis = 0; axis < axes; ++axis) count(fmt::format("ZTILE{}", axis + 1), axis == 0 ? hdu.width : 1);
  text("ZCMPTYPE", "RICE_1"), text("ZNAME1", "BLOCKSIZE"), count("ZVAL1", kRiceBlock);
  text("ZNAME2", "BYTEPIX"), count("ZVAL2", std::abs(hdu.bitpix) / 8);
  if (rounded) {
    text("ZQUANTIZ", NameOfUnit(hdu) == "SCI" ? "SUBTRACTIVE_DITHER_1" : "NO_DITHER");
    count("ZDITHER0", 1), count("ZBLANK", kBlankLevel);
  }
  std::string cards = header.Cards();
  for (std::size_t k = 0; k < hdu.header.size(); ++k) {
    const std::string_view card = hdu.header.card(k);
    if (!IsOneOf(SplitCard(card).keyword,
                 "XTENSION BITPIX NAXIS NAXIS1 NAXIS2 NAXIS3 PCOUNT GCOUNT CHECKSUM DATASUM"))
      cards += card;
  }
  return cards;
}

template <class Number>
void AppendBigEndian(Number value, std::string& bytes) {
  bytes += AsText(std::bit_cast<std::array<std::byte, sizeof value>>(SwapBytes(value)));
}

void AppendTiled(const Hdu& hdu, const std::vector<RiceTile>& tiles, std::string& file) {
  std::string data;
  std::uint64_t heap_bytes = 0, longest = 0;
  for (const RiceTile& tile : tiles) {
    const std::uint64_t length = tile.bytes.size();
    AppendBigEndian(length, data), AppendBigEndian(heap_bytes, data);
    if (hdu.bitpix < 0) AppendBigEndian(tile.step, data), AppendBigEndian(tile.zero, data);
    heap_bytes += length, longest = std::max(longest, length);
  }
  const std::string cards = TiledCards(hdu, data.size() / tiles.size(), heap_bytes, longest);
  data.reserve(data.size() + heap_bytes);
  for (const RiceTile& tile : tiles) data += tile.bytes;
  file.append(SealedHeader(cards, AddToChecksum(0, AsBytes(data)))).append(data);
}

}  // namespace

absl::StatusOr<SharedBytes> CompressProduct(const SharedBytes& product) {
  const FitsLimits as_large_as_a_mosaic = {
      .max_pixels = SIZE_MAX, .max_side = INT32_MAX, .max_bytes = SIZE_MAX};
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile parsed, ParseFits(product, as_large_as_a_mosaic));
  std::string file;
  file.reserve(product.bytes.size() / 4);
  for (const Hdu& hdu : parsed.hdus) {
    if (const std::vector<RiceTile> tiles = TilesOf(parsed, hdu); tiles.empty()) {
      file += AsText(hdu.whole.bytes);
    } else {
      AppendTiled(hdu, tiles, file);
    }
    file.resize(PaddedSize(file.size()));
  }
  return SharedBytes::Own(std::move(file));
}

}  // namespace nightjar
