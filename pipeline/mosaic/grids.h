// Which images lie beside each other on the sky, and the grids that they should share.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/geometry/grid.h"

namespace nightjar::mosaic {

// Of the logarithm of two pixel widths' ratio, for stacks to be finished on one grid. Finishing allows a
// tenth.
inline constexpr double kMostLogZoom = 0.08;

Point MiddleOf(Rect rect);
SkyPosition MiddleOf(const Grid& grid);

// The pixels that `bounds` touches once `map` has moved it. Empty where the map is undefined.
Rect MappedBounds(Rect bounds, const std::function<Point(Point)>& map);

// The sky between two images, in widths of the narrower. Below 0 they overlap.
double GapBetween(const Grid& a, const Grid& b);
// Whether their middles are so close that they show much the same sky.
bool AreOneField(const Grid& a, const Grid& b);

// The indices below `count`, in groups that chains of links join, and in order.
std::vector<std::vector<std::size_t>> LinkedGroups(
    std::size_t count, const std::function<bool(std::size_t, std::size_t)>& linked);

// Square pixels of `scale` degrees along the axes of the first image, which a camera's detectors mostly
// share, on the plane that touches the sky in the middle of all.
Wcs GridAround(std::span<const Grid> images, double scale);

struct Located {
  Grid own;
  std::string filter;
};

// Those that show one field in several filters, in groups. They should have the same bounds.
std::vector<std::vector<std::size_t>> FilterSets(std::span<const Located> stacks);

// A grid for each of the stacks that may meet another, and otherwise none. Only the members of `filter_sets`
// get bounds.
std::vector<std::optional<Grid>> ShareGrids(std::span<const Located> stacks,
                                            std::span<const std::vector<std::size_t>> filter_sets);

}  // namespace nightjar::mosaic
