#include "pipeline/mosaic/grids.h"

#include <algorithm>

#include "pipeline/geometry/direction.h"
#include "pipeline/geometry/local_affine.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/stacking/accumulator.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::mosaic {
namespace {

double NarrowSideOf(const Grid& grid) {
  return std::min(grid.bounds.width, grid.bounds.height) * PixelScaleOf(grid.wcs);
}

Rect BoundsOn(const Wcs& wcs, const Grid& image) {
  return MappedBounds(image.bounds, [&](Point pixel) { return wcs.ToPixel(image.wcs.ToSky(pixel)); });
}

// Degrees, along the axes of `a`.
double GapAlongAxesOf(const Grid& a, const Grid& b) {
  const Rect other = BoundsOn(a.wcs, b), shared = Intersection(a.bounds, other);
  return other.empty() ? INFINITY : -std::min(shared.width, shared.height) * PixelScaleOf(a.wcs);
}

bool HaveLikePixels(const Grid& a, const Grid& b) {
  return std::abs(std::log(PixelScaleOf(a.wcs) / PixelScaleOf(b.wcs))) < kMostLogZoom;
}

}  // namespace

Point MiddleOf(Rect rect) {
  return {rect.x + 0.5 * (rect.width - 1), rect.y + 0.5 * (rect.height - 1)};
}

SkyPosition MiddleOf(const Grid& grid) {
  return grid.wcs.ToSky(MiddleOf(grid.bounds));
}

Rect MappedBounds(Rect bounds, const std::function<Point(Point)>& map) {
  constexpr int kSteps = 8;
  constexpr double kFarthest = 1e8;
  Rect mapped;
  for (int step = 0; step < kSteps; ++step) {
    const double t = static_cast<double>(step) / kSteps;
    for (const Point edge : {Point{t, 0}, Point{1, t}, Point{1 - t, 1}, Point{0, 1 - t}}) {
      const Point at = map({bounds.x + edge.x * (bounds.width - 1), bounds.y + edge.y * (bounds.height - 1)});
      if (!(std::abs(at.x) + std::abs(at.y) < kFarthest)) return {};
      mapped =
          Union(mapped, {static_cast<int>(std::lround(at.x)), static_cast<int>(std::lround(at.y)), 1, 1});
    }
  }
  return mapped;
}

double GapBetween(const Grid& a, const Grid& b) {
  const auto diagonal = [](const Grid& grid) {
    return std::hypot(grid.bounds.width, grid.bounds.height) * PixelScaleOf(grid.wcs);
  };
  // Most pairs of a large mosaic are this far apart.
  if (SeparationInDegrees(MiddleOf(a), MiddleOf(b)) > 1.5 * (diagonal(a) + diagonal(b))) return INFINITY;
  return std::max(GapAlongAxesOf(a, b), GapAlongAxesOf(b, a)) / std::min(NarrowSideOf(a), NarrowSideOf(b));
}

bool AreOneField(const Grid& a, const Grid& b) {
  return SeparationInDegrees(MiddleOf(a), MiddleOf(b)) < 0.3 * std::min(NarrowSideOf(a), NarrowSideOf(b));
}

std::vector<std::vector<std::size_t>> LinkedGroups(
    std::size_t count, const std::function<bool(std::size_t, std::size_t)>& linked) {
  std::vector<std::vector<std::size_t>> groups;
  std::vector<bool> taken(count);
  for (std::size_t seed = 0; seed < count; ++seed) {
    if (taken[seed]) continue;
    std::vector<std::size_t>& group = groups.emplace_back(1, seed);
    for (std::size_t reached = 0; reached < group.size(); ++reached) {
      for (std::size_t other = seed + 1; other < count; ++other) {
        if (!taken[other] && linked(group[reached], other)) taken[other] = true, group.push_back(other);
      }
    }
    std::ranges::sort(group);
  }
  return groups;
}

Wcs GridAround(std::span<const Grid> images, double scale) {
  UnitVector sum{0, 0, 0};
  for (const Grid& image : images) {
    const UnitVector own = DirectionOf(MiddleOf(image));
    sum = {sum.x + own.x, sum.y + own.y, sum.z + own.z};
  }
  const Wcs degrees{PositionOf(sum)};
  const Grid& first = images.front();
  const Affine axes = AffineNear([&](Point pixel) { return degrees.ToPixel(first.wcs.ToSky(pixel)); },
                                 MiddleOf(first.bounds), 100);
  const Affine mirror{axes.determinant() < 0 ? -1.0 : 1.0};
  const double turn = axes.After(mirror).radians(), cos = scale * std::cos(turn),
               sin = scale * std::sin(turn);
  return {degrees.tangent_point, Affine{cos, -sin, 0, sin, cos, 0}.After(mirror)};
}

std::vector<std::vector<std::size_t>> FilterSets(std::span<const Located> stacks) {
  std::vector<std::vector<std::size_t>> sets;
  for (std::size_t k = 0; k < stacks.size(); ++k) {
    const auto same = std::ranges::find_if(sets, [&](const std::vector<std::size_t>& set) {
      const Grid& first = stacks[set.front()].own;
      return AreOneField(first, stacks[k].own) && HaveLikePixels(first, stacks[k].own);
    });
    (same == sets.end() ? sets.emplace_back() : *same).push_back(k);
  }
  std::erase_if(sets, [&](const std::vector<std::size_t>& set) {
    return std::ranges::all_of(set,
                               [&](std::size_t k) { return stacks[k].filter == stacks[set.front()].filter; });
  });
  return sets;
}

std::vector<std::optional<Grid>> ShareGrids(std::span<const Located> stacks,
                                            std::span<const std::vector<std::size_t>> filter_sets) {
  // Generous, since the dithers are not known yet, and a grid that was not needed does no harm.
  constexpr double kMostGap = 1.5;
  const auto may_meet = [&](std::size_t a, std::size_t b) {
    return HaveLikePixels(stacks[a].own, stacks[b].own) &&
           GapBetween(stacks[a].own, stacks[b].own) < kMostGap;
  };
  std::vector<std::optional<Grid>> shared(stacks.size());
  for (const std::vector<std::size_t>& group : LinkedGroups(stacks.size(), may_meet)) {
    if (group.size() < 2) continue;
    std::vector<Grid> images;
    std::vector<double> scales;
    for (const std::size_t k : group)
      images.push_back(stacks[k].own), scales.push_back(PixelScaleOf(stacks[k].own.wcs));
    const Wcs wcs = GridAround(images, Median(scales));
    for (const std::size_t k : group) shared[k] = Grid{wcs};
  }
  for (const std::vector<std::size_t>& set : filter_sets) {
    const auto has_grid = [&](std::size_t k) { return shared[k].has_value(); };
    if (!std::ranges::all_of(set, has_grid)) continue;
    Grid field = *shared[set.front()];
    // A pixel more, for what rounding to two grids may add.
    for (const std::size_t k : set)
      field.bounds = Union(field.bounds, Grown(BoundsOn(field.wcs, stacks[k].own), 1));
    for (const std::size_t k : set) shared[k] = field;
  }
  return shared;
}

}  // namespace nightjar::mosaic
