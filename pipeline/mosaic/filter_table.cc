#include "pipeline/mosaic/filter_table.h"

#include <algorithm>

#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"
#include "pipeline/census/table.h"
#include "pipeline/mosaic/description.h"
#include "pipeline/mosaic/keywords.h"
#include "pipeline/mosaic/layer.h"
#include "pipeline/mosaic/tile_feed.h"
#include "pipeline/products/writer.h"
#include "pipeline/results/zero_point.h"

namespace nightjar::mosaic {
namespace {

bool HaveSamePixels(const Piece& a, const Piece& b) {
  if (a.file.bounds() != b.file.bounds()) return false;
  const Layer layer(b, a.plate->wcs);
  return !layer.resampled() && layer.bounds() == a.file.bounds();
}

Product HeaderOf(const Piece& image) {
  Product product;
  const Header& header = image.file.header();
  SetZeroPointKeywords(ZeroPointIn(header), product);
  for (const char* name : {"BUNIT", "MAGBAND", "COLBAND"}) {
    if (const auto text = header.Text(name)) product.Set({name, *text, ""});
  }
  product.wcs = image.plate->wcs;
  return product;
}

}  // namespace

std::vector<std::vector<Piece>> SetsOnOneGrid(std::span<const Piece> images) {
  const auto exposure = [](const Piece& image) { return image.file.header().Number("EXPTIME").value_or(0); };
  std::vector<std::vector<Piece>> sets;
  for (const Piece& image : images) {
    if (image.placed_by != PlacedBy::kSolution || image.plate->distortion || image.file.colours() != 1)
      continue;
    const auto found =
        std::ranges::find_if(sets, [&](const auto& set) { return HaveSamePixels(set[0], image); });
    std::vector<Piece>& set = found == sets.end() ? sets.emplace_back() : *found;
    if (const auto rival = std::ranges::find(set, image.filter, &Piece::filter); rival == set.end()) {
      set.push_back(image);
    } else if (exposure(image) > exposure(*rival)) {
      *rival = image;
    }
  }
  std::erase_if(sets, [](const std::vector<Piece>& set) { return set.size() < 2; });
  return sets;
}

absl::StatusOr<int> WriteFilterTable(Backend& backend, std::span<const Piece> images,
                                     const std::filesystem::path& path, const Progress& progress) {
  return CatchingDeviceErrors([&]() -> absl::StatusOr<int> {
    std::vector<Product> products(images.size());
    std::vector<census::FilterImage> filters;
    Product result;
    absl::Status failure;
    if (const std::string target = CommonTarget(images); !target.empty()) result.Set({"OBJECT", target, ""});
    for (std::size_t k = 0; k < images.size(); ++k) {
      const StackFile& file = images[k].file;
      const auto read = [&file](Rect region) { return file.Read(region, 0, 1); };
      products[k] = HeaderOf(images[k]);
      filters.push_back({images[k].filter,
                         &products[k],
                         TileFeed(backend, read, progress, failure),
                         {file.bounds().width, file.bounds().height}});
      result.history.push_back(fmt::format("{}: {}", images[k].filter, images[k].name));
    }
    const auto& table =
        std::get<TableExtension>(result.extensions.emplace_back(census::FilterTable(backend, filters)));
    NIGHTJAR_RETURN_IF_ERROR(failure);
    NIGHTJAR_RETURN_IF_ERROR(WriteProduct(path, result, {.overwrite = true}));
    return static_cast<int>(table.columns.front().size());
  });
}

}  // namespace nightjar::mosaic
