#include "server/rpc/grids.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar {
namespace {

bool AreAllFinite(const google::protobuf::RepeatedField<double>& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](double number) { return std::isfinite(number); });
}

absl::StatusOr<Grid> GridFrom(const v1::Grid& message) {
  constexpr std::int64_t kFarthest = 10'000'000;  // pixels
  const auto& terms = message.to_plane();
  if (!(std::abs(message.ra()) <= 360 && std::abs(message.dec()) <= 90))
    return BadInput("the grid's tangent point is not on the sky");
  if (terms.size() != 6 || !AreAllFinite(terms)) return BadInput("the grid's to_plane needs six numbers");
  const Affine to_plane{terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]};
  if (!std::isnormal(to_plane.determinant())) return BadInput("the grid's pixels have no area");
  for (const std::int64_t length : {std::int64_t{message.x()}, std::int64_t{message.y()},
                                    std::int64_t{message.width()}, std::int64_t{message.height()}}) {
    if (std::abs(length) > kFarthest)
      return BadInput("the grid's rectangle reaches past {} pixels", kFarthest);
  }
  return Grid{
      {{message.ra(), message.dec()}, to_plane},
      {message.x(), message.y(), static_cast<int>(message.width()), static_cast<int>(message.height())}};
}

absl::StatusOr<Distortion> PlacementFrom(const v1::GridPlacement& message) {
  Distortion placement{.origin = {message.origin_x(), message.origin_y()}, .unit = message.unit()};
  if (message.x_size() != message.y_size() || message.x_size() > Distortion::kMaxTerms ||
      !AreAllFinite(message.x()) || !AreAllFinite(message.y()) ||
      !std::isfinite(placement.origin.x + placement.origin.y) || !std::isnormal(placement.unit)) {
    return BadInput("a placement needs an origin, a unit, and up to {} numbers for x and as many for y",
                    Distortion::kMaxTerms);
  }
  while (Distortion::Term(0, placement.order) + 1 < message.x_size()) ++placement.order;
  std::copy(message.x().begin(), message.x().end(), placement.x);
  std::copy(message.y().begin(), message.y().end(), placement.y);
  return placement;
}

}  // namespace

void Fill(const Grid& grid, v1::Grid* message) {
  const Affine& map = grid.wcs.to_plane;
  message->set_ra(grid.wcs.tangent_point.ra), message->set_dec(grid.wcs.tangent_point.dec);
  for (const double term : {map.xx, map.xy, map.dx, map.yx, map.yy, map.dy}) message->add_to_plane(term);
  message->set_x(grid.bounds.x), message->set_y(grid.bounds.y);
  message->set_width(grid.bounds.width), message->set_height(grid.bounds.height);
}

absl::StatusOr<std::optional<GridRequest>> GridRequestOf(const v1::FinishObservationRequest& request) {
  if (!request.has_grid()) {
    if (request.has_placement()) return BadInput("a placement needs a grid");
    return std::nullopt;
  }
  GridRequest asked;
  NIGHTJAR_ASSIGN_OR_RETURN(asked.grid, GridFrom(request.grid()));
  if (request.has_placement()) {
    NIGHTJAR_ASSIGN_OR_RETURN(asked.placement, PlacementFrom(request.placement()));
  }
  return asked;
}

}  // namespace nightjar
