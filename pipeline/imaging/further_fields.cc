#include "pipeline/imaging/further_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pipeline/imaging/coordinates.h"
#include "pipeline/imaging/light_curves.h"

namespace nightjar {

const std::vector<ProductType>& FurtherStackTypes() {
  constexpr int kMostStacks = 32;
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (int number = 2; number <= kMostStacks; ++number) all.push_back(fmt::format("stack_{}", number));
    return all;
  }();
  static const std::vector<ProductType> types = [] {
    std::vector<ProductType> all;
    all.reserve(names.size());
    for (const std::string& name : names) all.push_back({name, "stacks"});
    return all;
  }();
  return types;
}

std::vector<std::size_t> FramesOfFurtherFields(std::span<const Subject> subjects,
                                               std::span<const Placement> placements, int main_field) {
  std::set<int> fields;
  for (const Placement& placement : placements) {
    if (placement.field != main_field && placement.IsByLight()) fields.insert(placement.field);
  }
  std::vector<std::size_t> frames;
  for (std::size_t k = 0; k < placements.size() && !fields.empty(); ++k) {
    const int field = placements[k].field;
    if (fields.contains(field) || (field != main_field && ShowsStars(subjects[k].catalogue)))
      frames.push_back(k);
  }
  return frames;
}

void AddFurtherStack(Finished further, std::string_view target, Finished& finished) {
  if (!further.products.empty()) {
    Product& product = finished.products.emplace_back(std::move(further.products.front()));
    product.name = FurtherStackTypes().at(finished.further.size()).name;
    StackSummary& summary = finished.further[product.name] = std::move(further.summary);
    if (!target.empty()) {
      summary.warnings.push_back(fmt::format(
          "{} frames named {} show another field than the rest, and have the stack {}: check their OBJECT",
          summary.frames, target, product.name));
      product.history.push_back("warning: " + summary.warnings.back());
    }
    for (FrameResult& frame : further.frames) {
      if (frame.registration.method != RegisteredBy::kNothing) frame.product = product.name;
    }
    ShiftCoordinates(-summary.bounds.x, -summary.bounds.y, summary, further.frames);
    product.Set({"LTV1", 0.0, "[px] column of the stack coordinates' origin"});
    product.Set({"LTV2", 0.0, "[px] row of the stack coordinates' origin"});
    if (further.products.size() > 1) {
      further.products.back().name = LightCurvesOf(product.name);
      finished.products.push_back(std::move(further.products.back()));
    }
  }
  for (FrameResult& frame : further.frames)
    *std::ranges::find(finished.frames, frame.id, &FrameResult::id) = std::move(frame);
}

}  // namespace nightjar
