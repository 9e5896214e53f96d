#include "pipeline/engine/kind.h"

#include <fmt/format.h>

#include <algorithm>

namespace nightjar {
namespace {

template <class Type>
absl::StatusOr<Type> FindNamed(const Kind& kind, const std::vector<Type>& types, std::string_view what,
                               std::string_view name) {
  for (const Type& type : types) {
    if (type.name == name) return type;
  }
  std::vector<std::string_view> names;
  for (const Type& type : types) names.push_back(type.name);
  if (names.empty()) names.emplace_back("none");
  return absl::NotFoundError(
      fmt::format("{} has no {} '{}': it has {}", kind.name, what, name, fmt::join(names, ", ")));
}

}  // namespace

absl::StatusOr<ProductType> Kind::FindProduct(std::string_view product) const {
  for (const ProductType& type : further_products) {
    if (type.name == product) return type;
  }
  return product.empty() ? products.front() : FindNamed(*this, products, "product", product);
}

absl::StatusOr<ProductType> Kind::FindLiveProduct(std::string_view product) const {
  if (std::ranges::count(further_products, product, &ProductType::name) == 0) return FindProduct(product);
  return absl::FailedPreconditionError(fmt::format("only a finished observation can have a {}", product));
}

absl::StatusOr<LayerType> Kind::FindLayer(std::string_view layer) const {
  return FindNamed(*this, layers, "layer", layer);
}

const Kind* KindThatTakes(const Kinds& kinds, const FrameInfo& science_frame) {
  for (const Kind* kind : kinds) {
    if (kind->takes(science_frame)) return kind;
  }
  return nullptr;
}

const Kind* KindNamed(const Kinds& kinds, std::string_view name) {
  for (const Kind* kind : kinds) {
    if (kind->name == name) return kind;
  }
  return nullptr;
}

}  // namespace nightjar
