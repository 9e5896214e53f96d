// A picture of an observation that can be sampled while it grows, as the page does.
#pragma once

#include <string_view>

namespace nightjar {

struct LayerType {
  enum class Grid { kStack, kFrame };  // stack coordinates, or the latest frame's own trimmed pixels

  std::string_view name;
  std::string_view title;  // on the page; empty for a layer that the page does not offer
  std::string_view unit;
  Grid grid = Grid::kStack;
  bool holds_flags = false;
  bool of_search = false;  // it changes with each comparison with a template, and has no pixels without one
};

// A kind with layers of these names gets previews, marks and photometry.
namespace layer_name {
inline constexpr std::string_view kStack = "stack", kVariance = "variance", kWeight = "weight",
                                  kFlags = "flags", kFrame = "frame", kFrameFlags = "frame-flags";
// The colours of kStack, which is then their grey image. They have no pixels in a monochrome observation.
inline constexpr std::string_view kRed = "red", kGreen = "green", kBlue = "blue";
// What a Search makes.
inline constexpr std::string_view kDifference = "difference", kTemplate = "template", kScore = "score";
}  // namespace layer_name

}  // namespace nightjar
