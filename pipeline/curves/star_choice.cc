#include "pipeline/curves/star_choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/curves/blending.h"
#include "pipeline/curves/field_stars.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/photometry/star.h"

namespace nightjar::curves {
namespace {

// The nearest within `reach`, or null.
TrackedStar* StarAt(std::vector<TrackedStar>& field, Point place, double reach) {
  const auto distance = [&](const TrackedStar& star) { return Distance(star.position, place); };
  const auto nearest = std::ranges::min_element(field, {}, distance);
  return nearest != field.end() && distance(*nearest) <= reach ? &*nearest : nullptr;
}

bool IsWithin(Point place, Rect bounds) {
  return place.x >= bounds.x && place.y >= bounds.y && place.x <= bounds.right() - 1 &&
         place.y <= bounds.top() - 1;
}

// Bright stars come first, unless they saturate or a neighbour shares their light.
void ChooseReferences(double fwhm, std::vector<TrackedStar>& field) {
  constexpr int kMostReferences = 200;
  constexpr double kMostContamination = 0.1;
  int chosen = 0;
  for (const bool particular : {true, false}) {
    for (TrackedStar& star : field) {
      if (chosen == kMostReferences) return;
      if (star.reference) continue;
      if (particular && (star.saturated || Contamination(star.neighbours, photometry::kRatioRadius * fwhm,
                                                         fwhm) > kMostContamination))
        continue;
      star.reference = true, ++chosen;
    }
  }
}

void WantEveryStar(std::size_t frames, std::vector<TrackedStar>& field, std::vector<std::string>& warnings) {
  constexpr std::size_t kMostPoints = 10'000'000;
  const std::size_t most = kMostPoints / std::max<std::size_t>(frames, 1);
  for (std::size_t k = 0; k < std::min(most, field.size()); ++k) field[k].wanted = true;
  if (field.size() <= most) return;
  warnings.push_back(fmt::format(
      "only the brightest {} of {} stars have light curves, since a file holds {} points: name any "
      "others in light_curves.targets",
      most, field.size(), kMostPoints));
}

}  // namespace

Photometry ChooseStars(std::vector<TrackedStar> field, const Request& request, const Recipe& recipe,
                       const StackSummary& stack, std::size_t frames) {
  Photometry chosen{.apertures = request.aperture > 0 ? 1 : kApertures,
                    .output_scale = recipe.output_scale,
                    .warnings = request.warnings};
  const double fwhm = UsableFwhm(stack.fwhm), reach = 1.5 * fwhm / recipe.output_scale;
  const Affine to_first = FirstFrameToStack(recipe.output_scale, stack).Inverse();
  for (const Target& target : request.targets) {
    TrackedStar* const found = StarAt(field, target.position, reach);
    if (!found && !IsWithin(target.position, stack.bounds)) {
      chosen.warnings.push_back(fmt::format("{} has no light curve: it lies outside the stack", target.name));
      continue;
    }
    // A target is likely to vary, so it serves no other star.
    TrackedStar& star =
        chosen.stars.emplace_back(found ? *found : TrackedStar{.position = target.position, .centre = false});
    star.name = target.name, star.wanted = true;
  }
  std::erase_if(field, [&](const TrackedStar& star) {
    return std::ranges::any_of(chosen.stars, [&](const TrackedStar& target) {
      return Distance(target.position, star.position) == 0;
    });
  });
  if (!recipe.motion.empty()) {
    chosen.warnings.emplace_back(
        "the stack follows registration.motion, so its stars are trails: light curves are only of marked "
        "targets, and have no comparison stars");
    return chosen;
  }

  ChooseReferences(fwhm, field);
  for (const Point place : request.comparisons) {
    if (TrackedStar* const star = StarAt(field, place, reach)) {
      star->comparison = star->reference = true;
    } else {
      chosen.warnings.push_back(fmt::format(
          "the comparison star at [{:.1f}, {:.1f}] is passed over: no star is there, or it is a target",
          to_first(place).x, to_first(place).y));
    }
  }
  if (!request.comparisons.empty() && std::ranges::none_of(field, &TrackedStar::comparison))
    chosen.warnings.emplace_back("none of the comparison stars was found, so the steadiest stars are used");
  if (request.every_star) WantEveryStar(frames, field, chosen.warnings);
  std::ranges::copy_if(field, std::back_inserter(chosen.stars),
                       [](const TrackedStar& star) { return star.wanted || star.reference; });
  return chosen;
}

}  // namespace nightjar::curves
