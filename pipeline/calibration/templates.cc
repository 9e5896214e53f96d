#include "pipeline/calibration/templates.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "pipeline/calibration/light_path.h"
#include "pipeline/geometry/icrs.h"

namespace nightjar {
namespace {

// A library may hold the templates of many fields, so only one this near was probably meant for the stack.
constexpr double kDegreesOfNearMiss = 2;

// Where an image lies on the sky, whatever the system of its WCS. Distortion is too small to matter.
struct SkyOutline {
  Wcs wcs;  // ICRS
  Rect bounds;

  SkyOutline(const Wcs& own, Rect bounds) : wcs(InIcrs(own)), bounds(bounds) {}
  explicit SkyOutline(const FrameInfo& info) : SkyOutline(*info.wcs, {0, 0, info.width, info.height}) {}

  // `u` and `v` run from 0 to 1 over it.
  SkyPosition At(double u, double v) const {
    return wcs.ToSky({bounds.x + u * bounds.width, bounds.y + v * bounds.height});
  }
};

// The share of `inner` that lies within `outer`, from a grid of places.
double ShareWithin(const SkyOutline& inner, const SkyOutline& outer) {
  constexpr int kSteps = 16;
  const Rect bounds = outer.bounds;
  int within = 0;
  for (int row = 0; row < kSteps; ++row) {
    for (int column = 0; column < kSteps; ++column) {
      const Point place = outer.wcs.ToPixel(inner.At((column + 0.5) / kSteps, (row + 0.5) / kSteps));
      within +=
          place.x >= bounds.x && place.x < bounds.right() && place.y >= bounds.y && place.y < bounds.top();
    }
  }
  return static_cast<double>(within) / (kSteps * kSteps);
}

// The share of the stack that the template covers. The second way finds a cut-out that the grid misses.
double ShareCovered(const SkyOutline& stack, const SkyOutline& reference) {
  if (const double share = ShareWithin(stack, reference); share > 0) return share;
  constexpr double kSliver = 1e-3;
  return kSliver * ShareWithin(reference, stack);
}

}  // namespace

TemplateChoice ChooseTemplate(const MasterStore& masters, std::string_view filter,
                              const std::optional<Wcs>& wcs, Rect bounds,
                              std::span<const std::string> unfit) {
  // Under cloud, none of a year's would match.
  constexpr std::size_t kMostTries = 4;
  if (unfit.size() >= kMostTries) return {};
  FrameInfo stack;
  stack.filter = filter;
  const StoredFrame* best = nullptr;
  std::tuple<FilterMatch, double> best_rank;
  std::vector<std::string> misses;
  for (const CalibrationGroup& group : masters.groups()) {
    if (group.info().type != FrameType::kTemplate || std::ranges::count(unfit, group.frames.front().id) > 0)
      continue;
    if (!wcs) return {.warnings = {"no template is subtracted, since the stack has no WCS: give --catalog"}};
    const SkyOutline tonight(*wcs, bounds), reference(group.info());
    const double share = ShareCovered(tonight, reference);
    const std::tuple rank(MatchFilters(group.info(), stack), -share);
    if (share > 0 && (!best || rank <= best_rank)) best = &group.frames.front(), best_rank = rank;
    if (const double degrees = SeparationInDegrees(tonight.At(0.5, 0.5), reference.At(0.5, 0.5));
        degrees < kDegreesOfNearMiss) {
      misses = {fmt::format("the template {} is not subtracted: it lies {:.2f} degrees off the stack",
                            group.info().name, degrees)};
    }
  }
  if (!best) return {.warnings = std::move(misses)};
  TemplateChoice choice{*best};
  if (std::get<FilterMatch>(best_rank) == FilterMatch::kOther) {
    choice.warnings.push_back(
        fmt::format("the template has filter {}, and the stack {}: stars of unusual colour may be candidates",
                    best->info.filter, filter));
  }
  return choice;
}

bool SupersedesTemplate(const FrameInfo& later, const FrameInfo& earlier) {
  return later.type == FrameType::kTemplate && later.filter == earlier.filter &&
         ShareWithin(SkyOutline(earlier), SkyOutline(later)) == 1;
}

}  // namespace nightjar
