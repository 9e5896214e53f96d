// What a subtraction adds to a stack's file.
#pragma once

#include <span>
#include <string>

#include "pipeline/difference/candidates.h"
#include "pipeline/products/product.h"

namespace nightjar::difference {

struct NamedPlace {
  std::string name;
  Point position;  // tonight's zero-based pixels
};

// Adds DIFFERENCE, SCORE, CANDIDATES, CUTOUTS and WEEDED, and FORCED if there are `marks`. Magnitudes follow
// the product's MAGZERO. Waits for the device.
void AddToProduct(Backend& backend, const Subtraction& subtraction, const std::string& template_name,
                  std::span<const Candidate> candidates, std::span<const NamedPlace> marks, Product& product);

}  // namespace nightjar::difference
