#include "pipeline/calibration/templates.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "pipeline/calibration/light_path.h"

namespace nightjar {
namespace {

// A library may hold the templates of many fields, so only one this near was probably meant for the stack.
constexpr double kDegreesOfNearMiss = 2;

// The share of `inner` that lies within `outer`, from a grid of places. Distortion is too small to matter.
double ShareWithin(const Wcs& inner_wcs, Rect inner, const Wcs& outer_wcs, Rect outer) {
  constexpr int kSteps = 16;
  int within = 0;
  for (int row = 0; row < kSteps; ++row) {
    for (int column = 0; column < kSteps; ++column) {
      const Point place = outer_wcs.ToPixel(inner_wcs.ToSky(
          {inner.x + inner.width * (column + 0.5) / kSteps, inner.y + inner.height * (row + 0.5) / kSteps}));
      within += place.x >= outer.x && place.x < outer.x + outer.width && place.y >= outer.y &&
                place.y < outer.y + outer.height;
    }
  }
  return static_cast<double>(within) / (kSteps * kSteps);
}

Rect BoundsOfTemplate(const FrameInfo& info) {
  return {0, 0, info.width, info.height};
}

// The share of the stack that the template covers. The second way finds a cut-out that the grid misses.
double ShareCovered(const FrameInfo& info, const Wcs& wcs, Rect bounds) {
  const Rect own = BoundsOfTemplate(info);
  if (const double share = ShareWithin(wcs, bounds, *info.wcs, own); share > 0) return share;
  constexpr double kSliver = 1e-3;
  return kSliver * ShareWithin(*info.wcs, own, wcs, bounds);
}

double DegreesToTemplate(const FrameInfo& info, const Wcs& wcs, Rect bounds) {
  return SeparationInDegrees(info.wcs->ToSky({info.width / 2.0, info.height / 2.0}),
                             wcs.ToSky({bounds.x + bounds.width / 2.0, bounds.y + bounds.height / 2.0}));
}

}  // namespace

TemplateChoice ChooseTemplate(const MasterStore& masters, std::string_view filter,
                              const std::optional<Wcs>& wcs, Rect bounds) {
  FrameInfo stack;
  stack.filter = filter;
  const StoredFrame* best = nullptr;
  std::tuple<FilterMatch, double> best_rank;
  std::vector<std::string> misses;
  for (const CalibrationGroup& group : masters.groups()) {
    if (group.info().type != FrameType::kTemplate) continue;
    if (!wcs) return {.warnings = {"no template is subtracted, since the stack has no WCS: give --catalog"}};
    const double share = ShareCovered(group.info(), *wcs, bounds);
    const std::tuple rank(MatchFilters(group.info(), stack), -share);
    if (share > 0 && (!best || rank <= best_rank)) best = &group.frames.front(), best_rank = rank;
    if (const double degrees = DegreesToTemplate(group.info(), *wcs, bounds); degrees < kDegreesOfNearMiss) {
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
         ShareWithin(*earlier.wcs, BoundsOfTemplate(earlier), *later.wcs, BoundsOfTemplate(later)) == 1;
}

}  // namespace nightjar
