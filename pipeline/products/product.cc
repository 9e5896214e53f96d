#include "pipeline/products/product.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar {
namespace {

absl::Status CheckExtension(const ImageExtension& extension) {
  const RawImage& image = extension.image;
  const std::size_t pixels = static_cast<std::size_t>(image.width) * image.height * image.planes;
  if (image.pixels.bytes.size() == pixels * BytesPerPixel(image.type)) return absl::OkStatus();
  return BadInput("the image {} does not hold {} x {} x {} pixels", extension.name, image.width, image.height,
                  image.planes);
}

absl::Status CheckExtension(const TableExtension& table) {
  constexpr std::size_t kMostColumns = 999;
  if (table.columns.size() > kMostColumns)
    return BadInput("the table {} has more than {} columns", table.name, kMostColumns);
  for (const TableColumn& column : table.columns) {
    if (const TableColumn& first = table.columns.front(); column.size() != first.size()) {
      return BadInput("the table {} has {} rows in {} and {} in {}", table.name, first.size(), first.name,
                      column.size(), column.name);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void Product::Set(Keyword keyword) {
  const auto same = std::find_if(keywords.begin(), keywords.end(),
                                 [&](const Keyword& other) { return other.name == keyword.name; });
  (same == keywords.end() ? keywords.emplace_back() : *same) = std::move(keyword);
}

double Product::NumberOf(std::string_view keyword_name) const {
  const auto keyword = std::ranges::find(keywords, keyword_name, &Keyword::name);
  const double* number = keyword == keywords.end() ? nullptr : std::get_if<double>(&keyword->value);
  return number ? *number : NAN;
}

absl::Status CheckExtensions(const Product& product) {
  for (const Extension& extension : product.extensions) {
    if (std::visit([](const auto& one) { return one.name.empty(); }, extension))
      return BadInput("an extension has no name");
    NIGHTJAR_RETURN_IF_ERROR(std::visit([](const auto& one) { return CheckExtension(one); }, extension));
  }
  return absl::OkStatus();
}

}  // namespace nightjar
