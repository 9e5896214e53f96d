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

// The brightest that are plain and have their light to themselves. Others serve only where those are too few.
void ChooseReferences(double fwhm, std::vector<TrackedStar>& field) {
  constexpr int kFewest = 8, kMost = 200;
  constexpr double kMostContamination = 0.03;
  int chosen = 0;
  for (TrackedStar& star : field) {
    star.reference =
        chosen < kMost && star.plain &&
        Contamination(star.neighbours, photometry::kRatioRadius * fwhm, fwhm) < kMostContamination;
    chosen += star.reference ? 1 : 0;
  }
  // Those of the brightest that are left out may be all that can be measured well.
  for (TrackedStar& star :
       std::span(field).first(std::min<std::size_t>(field.size(), chosen < kFewest ? kMost : kFewest)))
    star.reference = true;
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
                       const StackSummary& stack, std::span<const FrameResult> frames) {
  constexpr double kWings = 5;  // FWHM
  Photometry chosen{.apertures = request.aperture > 0 ? 1 : kApertures,
                    .first_frame = {recipe.output_scale, stack, frames},
                    .output_scale = recipe.output_scale,
                    .warnings = request.warnings};
  const double fwhm = UsableFwhm(stack.fwhm), reach = fwhm / recipe.output_scale;
  const auto in_stack = [&](const Place& place) {
    return place.on_first_frame ? chosen.first_frame.ToStack(place.position) : place.position;
  };
  for (const Place& target : request.targets) {
    TrackedStar* const found = StarAt(field, in_stack(target), reach);
    if (!found && !IsWithin(in_stack(target), stack.bounds)) {
      chosen.warnings.push_back(fmt::format("{} has no light curve: it lies outside the stack", target.name));
      continue;
    }
    if (const TrackedStar* const beside = found ? nullptr : StarAt(field, in_stack(target), kWings * reach)) {
      const Point pixel = chosen.first_frame.FromStack(beside->position);
      chosen.warnings.push_back(
          fmt::format("{} is on no star, and is measured where it was put: its light curve may be that of "
                      "the wing of the star at [{:.1f}, {:.1f}]",
                      target.name, pixel.x, pixel.y));
    }
    // A target is likely to vary, so it serves no other star.
    TrackedStar& star = chosen.stars.emplace_back(
        found ? *found : TrackedStar{.position = in_stack(target), .centre = false});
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
  for (const Place& place : request.comparisons) {
    if (TrackedStar* const star = StarAt(field, in_stack(place), reach)) {
      star->comparison = star->reference = true;
    } else {
      chosen.warnings.push_back(fmt::format(
          "the comparison star at [{:.1f}, {:.1f}] is passed over: no star is there, or it is a target",
          place.position.x, place.position.y));
    }
  }
  if (!request.comparisons.empty() && std::ranges::none_of(field, &TrackedStar::comparison))
    chosen.warnings.emplace_back("none of the comparison stars was found, so the steadiest stars are used");
  if (request.every_star) WantEveryStar(frames.size(), field, chosen.warnings);
  std::ranges::copy_if(field, std::back_inserter(chosen.stars),
                       [](const TrackedStar& star) { return star.wanted || star.reference; });
  return chosen;
}

}  // namespace nightjar::curves
