#include "pipeline/detector/reader.h"

#include <bit>
#include <vector>

namespace nightjar {
namespace {

bool NeedsSwap(const RawImage& image) {
  return image.big_endian != (std::endian::native == std::endian::big);
}

std::ptrdiff_t PlaneSize(const RawImage& image) {
  return static_cast<std::ptrdiff_t>(image.width) * image.height;
}

std::ptrdiff_t FirstPixel(const Section& s) {
  const std::ptrdiff_t row = s.flip_y ? s.rect.top() - 1 : s.rect.y;
  return s.first_plane * PlaneSize(s.image) + row * s.image.width +
         (s.flip_x ? s.rect.right() - 1 : s.rect.x);
}

template <class Word>
FastReader<Word> MakeFast(const Section& section, const Corrections& corrections) {
  const RawImage& image = section.image;
  FastReader<Word> reader;
  reader.first = reinterpret_cast<const Word*>(section.device_pixels) + FirstPixel(section);
  reader.row_stride = section.flip_y ? -image.width : image.width;
  const auto mask = [](bool set) { return static_cast<Word>(set ? ~0u : 0u); };
  reader.swap = mask(NeedsSwap(image));
  reader.is_float = mask(image.type == PixelType::kFloat32);
  const bool is_signed_short = image.type == PixelType::kInt16;
  if (image.blank && !reader.is_float) {
    reader.blank = static_cast<Word>(*image.blank);
    // A BLANK that the type cannot hold matches nothing.
    reader.has_blank = mask(image.type == PixelType::kUint16
                                ? *image.blank == reader.blank
                                : *image.blank == static_cast<std::make_signed_t<Word>>(reader.blank));
  }
  reader.sign = is_signed_short ? 0x8000 : 0;
  reader.scale = static_cast<float>(image.bscale);
  reader.zero = static_cast<float>(image.bzero - (is_signed_short ? 32768 * image.bscale : 0));
  reader.levels = corrections.levels;
  for (std::size_t k = 0; k < corrections.linearity.size(); ++k) {
    reader.linearity[k] = static_cast<float>(corrections.linearity[k] / std::pow(corrections.coadds, k));
  }
  return reader;
}

Reader MakeGeneral(Backend& backend, const Section& section, const Corrections& corrections) {
  const RawImage& image = section.image;
  GeneralReader reader{.pixels = section.device_pixels,
                       .type = image.type,
                       .first = FirstPixel(section),
                       .column_stride = section.flip_x ? -1 : 1,
                       .row_stride = section.flip_y ? -image.width : image.width,
                       .plane_stride = PlaneSize(image),
                       .swap = NeedsSwap(image),
                       .has_blank = image.blank.has_value(),
                       .blank = image.blank.value_or(0),
                       .scale = image.bscale,
                       .zero = image.bzero - corrections.read_level,
                       .levels = corrections.levels,
                       .reads = corrections.reads,
                       .fowler_pairs = corrections.fowler_pairs,
                       .coadds = static_cast<float>(corrections.coadds)};
  reader.levels.saturation -= corrections.read_level;
  Plane<float> table;
  if (const In<float> cube = corrections.linearity_cube; cube.data) {
    reader.coefficients =
        cube.data + static_cast<std::ptrdiff_t>(corrections.cube_y) * cube.width + corrections.cube_x;
    reader.order = corrections.cube_planes;
    reader.coefficient_stride = static_cast<std::ptrdiff_t>(cube.size().area()) / reader.order;
    reader.coefficient_row = cube.width, reader.coefficient_column = 1;
  } else if (!corrections.linearity.empty()) {
    const std::vector<float> values(corrections.linearity.begin(), corrections.linearity.end());
    reader.order = static_cast<int>(values.size());
    table = backend.Table(values.data(), {reader.order, 1});
    reader.coefficients = table.data();
  }
  return {reader, table};
}

}  // namespace

Reader MakeReader(Backend& backend, const Section& section, const Corrections& corrections) {
  const RawImage& image = section.image;
  const bool plain = !section.flip_x && corrections.reads == 1 && !corrections.linearity_cube.data &&
                     corrections.linearity.size() <= FastReader<std::uint16_t>::kOrder;
  // Single precision must not lose the counts beside a large offset.
  const bool exact = std::abs(image.bzero) < 1e6 * std::abs(image.bscale);
  if (plain && exact && BytesPerPixel(image.type) == 2)
    return {MakeFast<std::uint16_t>(section, corrections)};
  if (plain && exact && (image.type == PixelType::kInt32 || image.type == PixelType::kFloat32)) {
    return {MakeFast<std::uint32_t>(section, corrections)};
  }
  return MakeGeneral(backend, section, corrections);
}

void DecodeInto(Backend& backend, const Reader& reader, Rect place, Out<float> adu) {
  std::visit(
      [&]<class Formula>(const Formula& formula) {
        backend.Run(Decode<Formula>{formula, place, adu});
      },
      reader.formula);
}

Plane<float> DecodeSection(Backend& backend, const Section& section, const Corrections& corrections) {
  auto adu = backend.New<float>({section.rect.width, section.rect.height});
  DecodeInto(backend, MakeReader(backend, section, corrections), {0, 0, adu.size.width, adu.size.height},
             adu);
  return adu;
}

}  // namespace nightjar
