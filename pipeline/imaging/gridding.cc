#include "pipeline/imaging/gridding.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/geometry/local_affine.h"
#include "pipeline/geometry/polynomial_fit.h"
#include "pipeline/imaging/frame_plates.h"
#include "pipeline/mosaic/keywords.h"
#include "pipeline/stacking/accumulator.h"

namespace nightjar {
namespace {

// `to_grid` takes the frame's distortion-free pixels. The affine part follows it across the whole frame, for
// those who have only such pixels, and the new distortion has the rest.
Registration Regridded(Registration placed, Size size, const std::function<Point(Point)>& to_grid) {
  const std::shared_ptr<const Distortion> own = placed.distortion;
  const auto undistorted = [&](Point pixel) { return own ? (*own)(pixel) : pixel; };
  const Point centre = undistorted({(size.width - 1) / 2.0, (size.height - 1) / 2.0});
  placed.centre = to_grid(centre);
  placed.to_stack = AffineNear(to_grid, centre, 0.35 * std::min(size.width, size.height));
  const Affine back = placed.to_stack.Inverse();
  placed.distortion = std::make_shared<const Distortion>(
      FitDistortion([&](Point pixel) { return back(to_grid(undistorted(pixel))); }, size.width, size.height)
          .distortion);
  return placed;
}

absl::Status CheckGridSuits(const Wcs& grid, const Registration& own, const Registration& moved) {
  constexpr double kMostDegrees = 30, kMostScaleChange = 1.1;
  if (!(SeparationInDegrees(grid.tangent_point, grid.ToSky(moved.centre)) < kMostDegrees))
    return BadInput("it lies over {} degrees from the tangent point", kMostDegrees);
  const double ratio = std::sqrt(std::abs(own.to_stack.determinant() / moved.to_stack.determinant()));
  if (!(ratio < kMostScaleChange && ratio > 1 / kMostScaleChange))
    return BadInput("the grid's pixels are {:.3g} times as wide as its own", ratio);
  return absl::OkStatus();
}

// What the frames' headers say of the product's pixels. Against the solution, it shows how far to correct the
// header of a detector that could not be solved.
std::optional<Wcs> ClaimedWcs(const Recipe& recipe, std::span<const SweptFrame> records, Rect bounds) {
  const Affine to_middle = Affine::Shift(-0.5 * bounds.width, -0.5 * bounds.height);
  std::vector<AlignedFrame> frames;
  for (const SweptFrame& record : records) {
    if (!record.stacked() || !record.stored.info.wcs) continue;
    const Affine to_product = Affine::Shift(-bounds.x, -bounds.y).After(record.result.registration.to_stack);
    frames.push_back({&record.stored.info, to_middle.After(to_product)});
  }
  if (frames.empty()) return std::nullopt;
  Wcs first = *frames[0].info->wcs;
  first.to_plane = first.to_plane.After(frames[0].to_native.Inverse());
  Layout claims(recipe);
  claims.SettleWcs(frames);
  Wcs claimed = claims.native_wcs().value_or(first);
  claimed.to_plane = claimed.to_plane.After(to_middle);
  return claimed;
}

// One for each record; those that have no place in the main field keep theirs.
absl::StatusOr<std::vector<Registration>> PlacesOnGrid(const GridRequest& request, const Recipe& recipe,
                                                       Size size, std::span<const SweptFrame> records,
                                                       Rect own_bounds) {
  if (!recipe.motion.empty()) return BadInput("it follows a moving target");
  const FramePlates plates(request.placement ? records.first(0) : records, size,
                           recipe.undistort ? recipe.solve_order : 1);
  if (!plates.solved() && !request.placement) return BadInput("none of its frames was solved");
  std::vector<Registration> places;
  for (const SweptFrame& record : records) {
    const Registration& own = record.result.registration;
    Registration& moved = places.emplace_back(own);
    if (!record.alignment) continue;
    if (request.placement) {
      const Affine to_product = Affine::Shift(-own_bounds.x, -own_bounds.y).After(own.to_stack);
      moved = Regridded(own, size, [&](Point pixel) { return (*request.placement)(to_product(pixel)); });
    } else {
      const auto to_sky = plates.Of(record);
      moved = Regridded(own, size, [&](Point pixel) { return request.grid.wcs.ToPixel(to_sky(pixel)); });
    }
    if (record.stacked()) NIGHTJAR_RETURN_IF_ERROR(CheckGridSuits(request.grid.wcs, own, moved));
  }
  return places;
}

}  // namespace

absl::StatusOr<Gridding> LayOnGrid(const GridRequest& request, const Recipe& recipe, Size size,
                                   std::span<SweptFrame> records, Layout& layout) {
  const auto first = std::ranges::find_if(records, &SweptFrame::stacked);
  if (first == records.end()) return BadInput("it has no frames");
  NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<Registration> places,
                            PlacesOnGrid(request, recipe, size, records, layout.bounds()));
  Rect bounds = request.grid.bounds;
  for (std::size_t k = 0; k < records.size(); ++k) {
    if (records[k].stacked())
      bounds = Union(bounds, Footprint(size, places[k].distortion.get(), places[k].to_stack));
  }
  if (const std::string fault = layout.JudgeSize(bounds); !fault.empty()) return BadInput("{}", fault);

  Gridding gridding;
  gridding.to_own =
      first->result.registration.to_stack.After(places[first - records.begin()].to_stack.Inverse());
  gridding.area = std::abs(gridding.to_own.determinant());
  for (std::size_t k = 0; k < records.size(); ++k) records[k].result.registration = places[k];
  layout.MoveToGrid(request.grid.wcs, bounds);
  if (const std::optional<Wcs> claimed = ClaimedWcs(recipe, records, bounds))
    gridding.keywords = mosaic::ClaimKeywords(*claimed);
  gridding.keywords.push_back(
      {mosaic::kGridKeyword,
       std::string(request.placement ? mosaic::kGridByNeighbours : mosaic::kGridByCatalog),
       "what laid the frames on a shared grid"});
  if (request.placement)
    gridding.warning = "the catalogue does not place its frames, so its WCS is from the stacks beside it";
  return gridding;
}

std::optional<Grid> OwnGrid(const Recipe& recipe, Size size, std::span<SweptFrame> records, Layout& layout) {
  if (!layout.solved()) return std::nullopt;
  Wcs wcs = *layout.native_wcs();
  wcs.to_plane = wcs.to_plane.After(layout.native_to_stack().Inverse());
  if (!LayOnGrid({{wcs}}, recipe, size, records, layout).ok()) return std::nullopt;
  return Grid{wcs, layout.bounds()};
}

}  // namespace nightjar
