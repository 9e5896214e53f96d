#include "pipeline/curves/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/photometry/calibrated_header.h"
#include "pipeline/photometry/marks.h"

namespace nightjar::curves {
namespace {

std::vector<Point> PlacesIn(const NumberLists& lists, const char* key, const Affine& to_stack,
                            std::vector<std::string>& warnings) {
  std::vector<Point> places;
  for (const Numbers& list : lists) {
    if (list.size() == 2) {
      places.push_back(to_stack({list[0], list[1]}));
    } else {
      warnings.push_back(
          fmt::format("[{}] in {} is passed over: write a star as [x, y]", fmt::join(list, ", "), key));
    }
  }
  return places;
}

}  // namespace

bool Request::IsLike(const Request& other) const {
  const auto same_place = [](Point a, Point b) { return Distance(a, b) <= 1; };
  const auto same_target = [&](const Target& a, const Target& b) {
    return a.name == b.name && same_place(a.position, b.position);
  };
  return every_star == other.every_star && aperture == other.aperture && warnings == other.warnings &&
         std::ranges::equal(targets, other.targets, same_target) &&
         std::ranges::equal(comparisons, other.comparisons, same_place);
}

bool AreWanted(const Recipe& recipe, const Notes& notes) {
  if (recipe.curve_stars != CurveChoice::kMarked) return recipe.curve_stars == CurveChoice::kAll;
  return !recipe.curve_targets.empty() || !photometry::MarksIn(notes).empty();
}

std::optional<Wcs> SkyOf(const Notes& notes, const StackSummary& stack) {
  std::optional<Wcs> wcs =
      photometry::FieldCalibration::FromNotes(notes).Correct(photometry::HeaderWcs(stack));
  if (wcs) wcs->to_plane = wcs->to_plane.After(stack.to_observation);
  return wcs;
}

Affine FirstFrameToStack(double output_scale, const StackSummary& stack) {
  const double zoom = 1 / output_scale;
  return stack.to_observation.Inverse().After({zoom, 0, 0.5 * zoom - 0.5, 0, zoom, 0.5 * zoom - 0.5});
}

Request RequestOf(const Recipe& recipe, const Notes& notes, const StackSummary& stack) {
  Request request{.aperture = recipe.curve_aperture};
  const Affine to_stack = FirstFrameToStack(recipe.output_scale, stack);
  request.comparisons =
      PlacesIn(recipe.curve_comparisons, "light_curves.comparisons", to_stack, request.warnings);
  for (const Point place : PlacesIn(recipe.curve_targets, "light_curves.targets", to_stack, request.warnings))
    request.targets.push_back({fmt::format("target {}", request.targets.size() + 1), place});

  const std::optional<Wcs> sky = SkyOf(notes, stack);
  const std::map<int, photometry::Mark> marks = photometry::MarksIn(notes);
  for (const auto& [number, mark] : marks) {
    if (const auto* pixel = std::get_if<Point>(&mark.place)) {
      request.targets.push_back({mark.name, stack.to_observation.Inverse()(*pixel)});
    } else if (sky) {
      request.targets.push_back({mark.name, sky->ToPixel(std::get<SkyPosition>(mark.place))});
    } else {
      request.warnings.push_back(
          fmt::format("{} has no light curve: the stack has no sky coordinates to find it by", mark.name));
    }
  }
  request.every_star =
      recipe.curve_stars == CurveChoice::kAll || (recipe.curve_targets.empty() && marks.empty());
  return request;
}

}  // namespace nightjar::curves
