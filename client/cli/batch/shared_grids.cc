#include "client/cli/batch/shared_grids.h"

#include "client/cli/output/console.h"
#include "pipeline/base/status.h"
#include "pipeline/mosaic/grids.h"

namespace nightjar::cli {
namespace {

// Any other failure comes up again in finishing, or is that of a daemon too old to be asked.
absl::Status OnlyIfFatal(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ? status : absl::OkStatus();
}

absl::StatusOr<std::optional<Grid>> AskWhere(const ObservationAt& observation, bool all_frames) {
  v1::LocateObservationRequest request;
  request.set_observation_id(observation.id), request.set_all_frames(all_frames);
  const absl::StatusOr<v1::LocateObservationResponse> response =
      observation.client->LocateObservation(request);
  NIGHTJAR_RETURN_IF_ERROR(OnlyIfFatal(response.status()));
  if (!response.ok() || response->grid().to_plane_size() != 6) return std::nullopt;
  const v1::Grid& grid = response->grid();
  const auto& terms = grid.to_plane();
  return Grid{{{grid.ra(), grid.dec()}, {terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]}},
              {grid.x(), grid.y(), static_cast<int>(grid.width()), static_cast<int>(grid.height())}};
}

}  // namespace

absl::StatusOr<std::map<std::string, GridRequest>> PlanGrids(std::span<const ObservationAt> observations) {
  std::map<std::string, GridRequest> grids;
  if (observations.size() < 2) return grids;
  std::vector<mosaic::Located> located;
  std::vector<ObservationAt> solved;
  ProgressBar bar("locating", observations.size());
  for (const ObservationAt& observation : observations) {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<Grid> own, AskWhere(observation, false));
    bar.Advance();
    if (!own) continue;
    const auto described = observation.client->DescribeObservation(observation.id);
    NIGHTJAR_RETURN_IF_ERROR(OnlyIfFatal(described.status()));
    if (described.ok())
      located.push_back({*own, described->observation().filter()}), solved.push_back(observation);
  }
  const std::vector<std::vector<std::size_t>> sets = mosaic::FilterSets(located);
  for (const std::vector<std::size_t>& set : sets) {
    for (const std::size_t k : set) {
      NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<Grid> whole, AskWhere(solved[k], true));
      located[k].own = whole.value_or(located[k].own);
    }
  }
  const std::vector<std::optional<Grid>> shared = mosaic::ShareGrids(located, sets);
  for (std::size_t k = 0; k < shared.size(); ++k) {
    if (shared[k]) grids[solved[k].id] = {*shared[k]};
  }
  return grids;
}

void AskForGrid(const GridRequest& request, client::FinishOptions& options) {
  const auto& [wcs, bounds] = request.grid;
  v1::Grid& grid = options.grid.emplace();
  grid.set_ra(wcs.tangent_point.ra), grid.set_dec(wcs.tangent_point.dec);
  const Affine& map = wcs.to_plane;
  for (const double term : {map.xx, map.xy, map.dx, map.yx, map.yy, map.dy}) grid.add_to_plane(term);
  grid.set_x(bounds.x), grid.set_y(bounds.y), grid.set_width(bounds.width), grid.set_height(bounds.height);
  if (!request.placement) return;
  const Distortion& own = *request.placement;
  v1::GridPlacement& placement = options.placement.emplace();
  placement.set_origin_x(own.origin.x), placement.set_origin_y(own.origin.y), placement.set_unit(own.unit);
  for (int k = 0; k <= Distortion::Term(0, own.order); ++k)
    placement.add_x(own.x[k]), placement.add_y(own.y[k]);
}

}  // namespace nightjar::cli
