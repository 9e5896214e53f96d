#include "pipeline/products/writer.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <functional>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/base/vectorised.h"
#include "pipeline/fits/card.h"
#include "pipeline/frame/stored_type.h"
#include "pipeline/products/binary_table.h"
#include "pipeline/products/checksum.h"
#include "pipeline/products/header_builder.h"
#include "pipeline/products/unit_power.h"
#include "pipeline/products/units.h"
#include "pipeline/products/wcs_keywords.h"

namespace nightjar {
namespace {

using units::Unit;

// FITS stores unsigned integers as signed ones, less this.
std::int64_t UnsignedOffset(PixelType type) {
  return type == PixelType::kUint16 ? 1LL << 15 : type == PixelType::kUint32 ? 1LL << 31 : 0;
}

template <class Word>
void StoreWords(std::span<const std::byte> in, bool big_endian, Word sign, std::byte* out) {
  Vectorised([from = in.data(), size = in.size(), big_endian, sign, out] {
    for (std::size_t at = 0; at < size / sizeof(Word); ++at) {
      const Word word = SwapBytes<Word>(Load<Word>(from + at * sizeof(Word), big_endian) ^ sign);
      std::memcpy(out + at * sizeof(Word), &word, sizeof word);
    }
  });
}

std::size_t SizeOf(const std::vector<Unit>& units) {
  std::size_t size = 0;
  for (const Unit& unit : units) size += unit.bytes();
  return size;
}

// A thread's share at a time, and small enough to stay in its cache.
constexpr std::size_t kPieceBytes = 90 * kBlockBytes;

// Stores as many of the unit's pixels from byte `first` as fit in `out`, with their padding.
std::span<const std::byte> StorePiece(const Unit& unit, std::size_t first, std::span<std::byte> out) {
  const std::span<const std::byte> pixels = unit.image.pixels.bytes;
  const std::size_t size = std::min(out.size(), pixels.size() - first), padded = PaddedSize(size);
  units::Store(unit.image, pixels.subspan(first, size), out.data());
  std::memset(out.data() + size, 0, padded - size);
  return out.first(padded);
}

// Whole blocks. An ordinary store first reads the memory that it replaces, which is a third of the traffic.
void CopyPastCache(std::span<const std::byte> from, std::byte* to) {
#ifdef __x86_64__
  if (reinterpret_cast<std::uintptr_t>(to) % sizeof(__m128i) == 0) {
    for (std::size_t at = 0; at < from.size(); at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + at)));
    }
    return;
  }
#endif
  std::ranges::copy(from, to);
}

// Gives the piece's checksum. `data` is where the unit's pixels begin in the file.
std::uint32_t EncodePiece(const Unit& unit, std::size_t first, std::byte* data) {
  alignas(64) std::array<std::byte, kBlockBytes> block;
  std::uint32_t sum = 0;
  for (std::size_t at = first; at < std::min(first + kPieceBytes, unit.image.pixels.bytes.size());
       at += kBlockBytes) {
    sum = AddToChecksum(sum, StorePiece(unit, at, block));
    CopyPastCache(block, data + at);
  }
#ifdef __x86_64__
  _mm_sfence();  // or another thread might not see those stores
#endif
  return sum;
}

void EncodeUnit(const Unit& unit, std::byte* out) {
  std::vector<std::uint32_t> sums((unit.image.pixels.bytes.size() + kPieceBytes - 1) / kPieceBytes);
  tbb::parallel_for(std::size_t{0}, sums.size(), [&](std::size_t k) {
    sums[k] = SwapBytes(EncodePiece(unit, k * kPieceBytes, out + unit.header_bytes()));
  });
  std::ranges::copy(AsBytes(SealedHeader(unit.cards, AddToChecksum(0, std::as_bytes(std::span(sums))))), out);
}

void EncodeInto(const std::vector<Unit>& units, std::byte* file) {
  // More cores would only wait for the memory, and the frames that are coming in need some.
  static tbb::task_arena arena(std::min(10, tbb::this_task_arena::max_concurrency()));
  std::vector<std::byte*> starts = {file};
  for (const Unit& unit : units) starts.push_back(starts.back() + unit.bytes());
  arena.execute([&] {
    tbb::parallel_for(std::size_t{0}, units.size(), [&](std::size_t k) { EncodeUnit(units[k], starts[k]); });
  });
}

SharedBytes Encode(const std::vector<Unit>& units) {
  const Buffer file(SizeOf(units));
  EncodeInto(units, file.data());
  return file.Share();
}

absl::Status Write(const std::filesystem::path& path, const std::vector<Unit>& units,
                   const WriteOptions& options) {
  PendingFile file(path, options);
  Emit(units, [&](std::size_t offset, std::span<const std::byte> bytes) { file.Write(offset, bytes); });
  return file.Commit();
}

// The cards that the standard wants first. An HDU without a name is the primary.
HeaderBuilder BeginHeader(const RawImage& image, const std::string& name = "") {
  HeaderBuilder header;
  header.Set(name.empty() ? Keyword{"SIMPLE", true, "standard FITS"} : Keyword{"XTENSION", "IMAGE", ""});
  header.Set({"BITPIX", std::int64_t{IsFloat(image.type) ? -8 : 8} * BytesPerPixel(image.type), ""});
  const int lengths[] = {image.width, image.height, image.planes};
  const int axes = image.pixels.bytes.empty() ? 0 : image.planes > 1 ? 3 : 2;
  header.Set({"NAXIS", std::int64_t{axes}, ""});
  for (int i = 0; i < axes; ++i) header.Set({"NAXIS" + std::to_string(i + 1), std::int64_t{lengths[i]}, ""});
  if (name.empty()) {
    header.Set({"EXTEND", true, ""});
  } else {
    header.Set({"PCOUNT", std::int64_t{0}, ""});
    header.Set({"GCOUNT", std::int64_t{1}, ""});
    header.Set({"EXTNAME", name, ""});
  }
  const std::int64_t offset = UnsignedOffset(image.type);
  if (image.bscale == 1 && image.bzero == 0 && offset != 0) {
    // As integers, so that readers see unsigned pixels.
    header.Set({"BSCALE", std::int64_t{1}, ""});
    header.Set({"BZERO", offset, ""});
  } else if (image.bscale != 1 || image.bzero != 0) {
    header.Set({"BSCALE", image.bscale, ""});
    header.Set({"BZERO", image.bzero + image.bscale * static_cast<double>(offset), ""});
  }
  if (image.blank && !IsFloat(image.type)) header.Set({"BLANK", *image.blank - offset, ""});
  return header;
}

void MarkAsProduct(HeaderBuilder& header) {
  header.Set({"CREATOR", "Nightjar " NIGHTJAR_VERSION, ""});
  header.Set({kProductKeyword, true, "a product, which Nightjar passes over as input"});
}

// Of the science plane, raised to `power`.
Keyword UnitKeyword(const Product& product, int power) {
  std::string unit = "adu/s";
  for (const Keyword& keyword : product.keywords) {
    if (keyword.name == "BUNIT") unit = EntryOf(keyword).text;
  }
  if (power == 1 || unit.empty()) return {"BUNIT", unit, ""};
  if (unit == "adu/s") return {"BUNIT", power > 0 ? "adu2/s2" : "s2/adu2", ""};
  return {"BUNIT", UnitToPower(unit, power), ""};
}

Unit UnitOf(const ImageExtension& extension) {
  HeaderBuilder header = BeginHeader(extension.image, extension.name);
  header.Add(extension.keywords);
  return {header.Cards(), extension.image};
}

Unit UnitOf(const TableExtension& extension) {
  BinaryTable table = EncodeTable(extension);
  return {table.header.Cards(),
          {.type = PixelType::kUint8, .pixels = SharedBytes::Own(std::move(table.rows))}};
}

RawImage AsColourCube(RawImage tall) {
  tall.planes = 3, tall.height /= 3;
  return tall;
}

std::vector<Unit> UnitsOf(const RawImage& image, const ImageHeader& contents) {
  HeaderBuilder header = BeginHeader(image);
  if (contents.is_product) MarkAsProduct(header);
  header.Add(contents.keywords);
  header.Inherit(contents.inherited_cards, HeaderBuilder::Pixels::kAsInherited);
  header.AddCommentary("HISTORY", contents.history);
  return {{header.Cards(), image}};
}

template <class T>
RawImage ViewOf(const Image<T>& image, PixelType type) {
  return {.type = type,
          .width = image.width,
          .height = image.height,
          .pixels = {image.storage, std::as_bytes(image.pixels())}};
}

}  // namespace

namespace units {

void Store(const RawImage& image, std::span<const std::byte> in, std::byte* out) {
  const std::int64_t sign = UnsignedOffset(image.type);
  const int bytes = BytesPerPixel(image.type);
  if (bytes == 1) std::memcpy(out, in.data(), in.size());
  if (bytes == 2) StoreWords<std::uint16_t>(in, image.big_endian, sign, out);
  if (bytes == 4) StoreWords<std::uint32_t>(in, image.big_endian, sign, out);
  if (bytes == 8) StoreWords<std::uint64_t>(in, image.big_endian, 0, out);
}

// Pixels pass through a buffer that stays in the cache, so memory is read once and written once.
void Emit(const std::vector<Unit>& units, const Sink& sink) {
  const Buffer piece(kPieceBytes);
  std::size_t start = 0;
  for (const Unit& unit : units) {
    std::uint32_t sum = 0;
    for (std::size_t done = 0; done < unit.image.pixels.bytes.size(); done += kPieceBytes) {
      const std::span<const std::byte> stored = StorePiece(unit, done, {piece.data(), piece.size()});
      sum = AddToChecksum(sum, stored);
      sink(start + unit.header_bytes() + done, stored);
    }
    sink(start, AsBytes(SealedHeader(unit.cards, sum)));
    start += unit.bytes();
  }
}

std::vector<Unit> UnitsOf(const Product& product) {
  const auto describe = [&](HeaderBuilder& header) {
    header.Add(product.keywords);
    header.Inherit(product.inherited_cards, HeaderBuilder::Pixels::kReduced);
  };
  const RawImage nothing{.type = PixelType::kUint8};
  HeaderBuilder primary = BeginHeader(nothing);
  MarkAsProduct(primary);
  describe(primary);
  primary.AddCommentary("HISTORY", product.history);
  std::vector<Unit> units = {{primary.Cards(), nothing}};

  const auto wcs = product.wcs ? WcsKeywords(*product.wcs, product.distortion.get()) : std::vector<Keyword>();
  const auto add_plane = [&](const std::string& name, const RawImage& image,
                             const std::vector<Keyword>& own) {
    if (image.pixels.bytes.empty()) return;
    HeaderBuilder header = BeginHeader(image, name);
    for (const Keyword& keyword : own) header.Set(keyword);
    if (image.planes > 1) header.Set({"COLORSPC", "RGB", "the planes are red, green and blue"});
    header.Add(wcs);
    if (name == "SCI") describe(header);
    units.push_back({header.Cards(), image});
  };
  const ColourCubes& colours = product.colours;
  const auto chosen = [&](const auto& grey, const auto& cube) {
    return colours.empty() ? AsRawImage(grey) : AsColourCube(AsRawImage(cube));
  };
  add_plane("SCI", chosen(product.science, colours.science), {UnitKeyword(product, 1)});
  // Siril takes a file whose first two images have one shape and type for a video, and will not load that.
  add_plane("DQ", AsColourCube(AsRawImage(colours.flags)), FlagLegend());
  add_plane("VAR", chosen(product.variance, colours.variance), {UnitKeyword(product, 2)});
  if (colours.empty()) add_plane("DQ", AsRawImage(product.flags), FlagLegend());
  add_plane("WHT", chosen(product.weight, colours.weight), {UnitKeyword(product, -2)});
  for (const Extension& extension : product.extensions)
    units.push_back(std::visit([](const auto& one) { return UnitOf(one); }, extension));
  return units;
}

}  // namespace units

SharedBytes EncodeProduct(const Product& product) {
  return Encode(units::UnitsOf(product));
}

SharedBytes EncodeProduct(const Product& product, std::shared_ptr<std::byte> (*allocate)(std::size_t)) {
  return EncodeProduct(product, ProductAllocator(allocate));
}

SharedBytes EncodeProduct(const Product& product, const ProductAllocator& allocate) {
  const std::vector<Unit> all = units::UnitsOf(product);
  const std::shared_ptr<std::byte> file = allocate(SizeOf(all));
  EncodeInto(all, file.get());
  return {file, {file.get(), SizeOf(all)}};
}

absl::Status WriteProduct(const std::filesystem::path& path, const Product& product,
                          const WriteOptions& options) {
  NIGHTJAR_RETURN_IF_ERROR(About(path.string(), CheckExtensions(product)));
  return Write(path, units::UnitsOf(product), options);
}

absl::Status WriteImage(const std::filesystem::path& path, const RawImage& image, const ImageHeader& header,
                        const WriteOptions& options) {
  return Write(path, UnitsOf(image, header), options);
}

RawImage AsRawImage(const Image<float>& image) {
  return ViewOf(image, PixelType::kFloat32);
}

RawImage AsRawImage(const Image<std::uint16_t>& image) {
  return ViewOf(image, PixelType::kUint16);
}

std::vector<Keyword> FlagLegend() {
  const auto bit = [](const char* name, Flags value, const char* meaning) {
    return Keyword{name, std::int64_t{value}, meaning};
  };
  return {bit("DQNODATA", flag::kNoData, "undefined in the raw frame, or not covered"),
          bit("DQBADPIX", flag::kBadPixel, "in the bad-pixel map"),
          bit("DQHOTPIX", flag::kHotPixel, "hot or undefined in the dark or bias"),
          bit("DQBADFLT", flag::kBadFlat, "out of range or undefined in the flat"),
          bit("DQSATUR", flag::kSaturated, "the raw value reached saturation"),
          bit("DQPERSIS", flag::kPersistence, "saturated shortly before"),
          bit("DQCOSMIC", flag::kCosmicRay, "cosmic ray"),
          bit("DQOUTLR", flag::kOutlier, "disagrees with the other frames"),
          bit("DQSKY", flag::kPoorSky, "no neighbouring frame gave a sky"),
          bit("DQFILLED", flag::kFilled, "no data; filled from the pixels around it"),
          bit("DQJUMP", flag::kJump, "a jump was left out of the ramp's fit")};
}

std::string FormatKeyword(const Keyword& keyword) {
  return FormatEntry(EntryOf(keyword));
}

}  // namespace nightjar
