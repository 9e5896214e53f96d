#include "pipeline/products/tiled_writer.h"

#include <bit>

#include "pipeline/base/status.h"
#include "pipeline/frame/stored_type.h"
#include "pipeline/products/checksum.h"
#include "pipeline/products/header_builder.h"
#include "pipeline/products/writer.h"

namespace nightjar {
namespace {

// A ones' complement sum does not depend on the order of its words. Bytes that begin in the middle of a word
// have their halves swapped.
std::uint32_t AddAtOffset(std::uint32_t sum, std::size_t offset, std::span<const std::byte> bytes) {
  const int turn = offset % 4 == 0 ? 0 : 16;
  return std::rotr(AddToChecksum(std::rotl(sum, turn), bytes), turn);
}

}  // namespace

TiledWriter::TiledWriter(const std::filesystem::path& path, Product described, int width, int height,
                         int colours, const WriteOptions& options)
    : file_(path, options), width_(width), height_(height), colours_(colours) {
  // The headers are those of one pixel, with other lengths.
  described.science = described.variance = described.weight = Image<float>(1, colours);
  described.flags = Image<Flags>(1, colours);
  if (colours > 1)
    described.colours = {described.science, described.variance, described.flags, described.weight};
  const std::string lengths = FormatKeyword({"NAXIS1", std::int64_t{width}, ""}) +
                              FormatKeyword({"NAXIS2", std::int64_t{height}, ""});
  for (units::Unit& unit : units::UnitsOf(described)) {
    const std::size_t data_bytes = unit.image.pixels.bytes.size() * width * height;
    if (data_bytes > 0) unit.cards.replace(3 * kCardBytes, lengths.size(), lengths);
    parts_.push_back({std::move(unit), end_, data_bytes});
    end_ += parts_.back().unit.header_bytes() + PaddedSize(data_bytes);
  }
}

void TiledWriter::WritePlane(Part& part, const RawImage& tile, int x, std::size_t row) {
  const std::size_t pixel_bytes = BytesPerPixel(tile.type), row_bytes = tile.width * pixel_bytes;
  const int rows_at_once = tile.width == width_ ? tile.height : 1;
  const Buffer stored(rows_at_once * row_bytes);
  for (int y = 0; y < tile.height; y += rows_at_once) {
    const std::size_t offset = ((row + y) * width_ + x) * pixel_bytes;
    units::Store(tile, tile.pixels.bytes.subspan(y * row_bytes, stored.size()), stored.data());
    part.sum = AddAtOffset(part.sum, offset, {stored.data(), stored.size()});
    file_.Write(part.start + part.unit.header_bytes() + offset, {stored.data(), stored.size()});
  }
}

void TiledWriter::Write(const Product& tile, int x, int y, int colour) {
  const std::size_t row = static_cast<std::size_t>(colour) * height_ + y;
  const bool flags_first = colours_ > 1;  // as UnitsOf has them
  WritePlane(parts_[1], AsRawImage(tile.science), x, row);
  WritePlane(parts_[flags_first ? 3 : 2], AsRawImage(tile.variance), x, row);
  WritePlane(parts_[flags_first ? 2 : 3], AsRawImage(tile.flags), x, row);
  WritePlane(parts_[4], AsRawImage(tile.weight), x, row);
}

absl::Status TiledWriter::Commit(std::vector<Extension> extensions) {
  const Product rest{.extensions = std::move(extensions)};
  NIGHTJAR_RETURN_IF_ERROR(CheckExtensions(rest));
  for (const Part& part : parts_) {
    file_.Write(part.start, AsBytes(SealedHeader(part.unit.cards, part.sum)));
    const std::string padding(PaddedSize(part.data_bytes) - part.data_bytes, '\0');
    file_.Write(part.start + part.unit.header_bytes() + part.data_bytes, AsBytes(padding));
  }
  const std::vector<units::Unit> all = units::UnitsOf(rest);
  units::Emit({all.begin() + 1, all.end()}, [&](std::size_t offset, std::span<const std::byte> bytes) {
    file_.Write(end_ + offset, bytes);
  });
  return file_.Commit();
}

}  // namespace nightjar
