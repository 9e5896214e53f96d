// The HDUs of a product, for the writers of this folder.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/header.h"
#include "pipeline/products/product.h"

namespace nightjar::units {

// One HDU, before its checksums.
struct Unit {
  std::string cards;
  RawImage image;

  std::size_t header_bytes() const { return PaddedSize(cards.size() + 3 * kCardBytes); }
  std::size_t bytes() const { return header_bytes() + PaddedSize(image.pixels.bytes.size()); }
};

using Sink = std::function<void(std::size_t offset, std::span<const std::byte> bytes)>;

std::vector<Unit> UnitsOf(const Product& product);

// Turns `in`, which is a part of the image's pixels, into what FITS stores.
void Store(const RawImage& image, std::span<const std::byte> in, std::byte* out);
// One after another, from offset 0.
void Emit(const std::vector<Unit>& units, const Sink& sink);

}  // namespace nightjar::units
