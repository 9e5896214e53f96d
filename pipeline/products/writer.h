// Images and tables as FITS, with checksums, and valid whatever text goes in. Any thread may call these.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/frame/frame.h"
#include "pipeline/products/product.h"

namespace nightjar {

// A primary header, then SCI, VAR, DQ, WHT and the extensions, which must pass CheckExtensions. Empty planes
// are left out. The keywords go into the primary header and SCI's; one called BUNIT replaces adu/s, and one
// whose value is not finite is dropped.
SharedBytes EncodeProduct(const Product& product);
// The same into memory from `allocate`, for a caller that reuses it.
SharedBytes EncodeProduct(const Product& product, std::shared_ptr<std::byte> (*allocate)(std::size_t));
using ProductAllocator = std::function<std::shared_ptr<std::byte>(std::size_t)>;
SharedBytes EncodeProduct(const Product& product, const ProductAllocator& allocate);
absl::Status WriteProduct(const std::filesystem::path& path, const Product& product,
                          const WriteOptions& options = {});

// What goes into the header of a single image.
struct ImageHeader {
  std::vector<Keyword> keywords;
  std::vector<std::string> history;
  std::vector<std::string> inherited_cards;  // those that describe the array are dropped; a WCS is kept
  bool is_product = false;                   // marks the file as Nightjar's, so that it is passed over
};

// One image or cube in the primary HDU, in its own pixel type and scaling.
absl::Status WriteImage(const std::filesystem::path& path, const RawImage& image,
                        const ImageHeader& header = {}, const WriteOptions& options = {});

// Views, for WriteImage, that share the pixels.
RawImage AsRawImage(const Image<float>& image);
RawImage AsRawImage(const Image<std::uint16_t>& image);

// The cards that say what each bit of DQ means.
std::vector<Keyword> FlagLegend();

// One "KEY = value / comment" card (several, joined, for a long string), as ReadFrame takes them.
std::string FormatKeyword(const Keyword& keyword);

}  // namespace nightjar
