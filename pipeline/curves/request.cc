#include "pipeline/curves/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/photometry/calibrated_header.h"
#include "pipeline/photometry/marks.h"

namespace nightjar::curves {
namespace {

std::vector<Place> PlacesIn(const NumberLists& lists, const char* key, std::vector<std::string>& warnings) {
  std::vector<Place> places;
  for (const Numbers& list : lists) {
    if (list.size() == 2) {
      places.push_back({{list[0], list[1]}, true});
    } else {
      warnings.push_back(
          fmt::format("[{}] in {} is passed over: write a star as [x, y]", fmt::join(list, ", "), key));
    }
  }
  return places;
}

}  // namespace

bool Request::IsLike(const Request& other) const {
  const auto same = [](const Place& a, const Place& b) {
    return a.name == b.name && a.on_first_frame == b.on_first_frame && Distance(a.position, b.position) <= 1;
  };
  return every_star == other.every_star && aperture == other.aperture && warnings == other.warnings &&
         std::ranges::equal(targets, other.targets, same) &&
         std::ranges::equal(comparisons, other.comparisons, same);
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

Request RequestOf(const Recipe& recipe, const Notes& notes, const StackSummary& stack) {
  Request request{.aperture = recipe.curve_aperture};
  request.comparisons = PlacesIn(recipe.curve_comparisons, "light_curves.comparisons", request.warnings);
  request.targets = PlacesIn(recipe.curve_targets, "light_curves.targets", request.warnings);
  for (std::size_t k = 0; k < request.targets.size(); ++k)
    request.targets[k].name = fmt::format("target {}", k + 1);

  const std::optional<Wcs> sky = SkyOf(notes, stack);
  const std::map<int, photometry::Mark> marks = photometry::MarksIn(notes);
  for (const auto& [number, mark] : marks) {
    if (const auto* pixel = std::get_if<Point>(&mark.place)) {
      request.targets.push_back({.position = stack.to_observation.Inverse()(*pixel), .name = mark.name});
    } else if (sky) {
      request.targets.push_back(
          {.position = sky->ToPixel(std::get<SkyPosition>(mark.place)), .name = mark.name});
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
