#include "pipeline/astrometry/locator.h"

#include <bit>

#include "pipeline/astrometry/solver.h"

namespace nightjar::astrometry {
namespace {

// The solution of a frame that `to_solved` lays on a solved one. The distortion stays with the detector.
std::shared_ptr<const Solution> Following(const Solution& solved, const Affine& to_solved, Point centre) {
  const Point exact = solved.Undistorted(to_solved(centre)), linear = to_solved(solved.Undistorted(centre));
  auto moved =
      std::make_shared<Solution>(Solution{solved.wcs, solved.distortion, {}, solved.stars, solved.residual});
  moved->year = solved.year;
  moved->wcs.to_plane =
      solved.wcs.to_plane.After(Affine::Shift(exact.x - linear.x, exact.y - linear.y)).After(to_solved);
  return moved;
}

// Registration's errors add up as the field drifts, and a distortion that is still in the frames pulls it
// aside.
bool CanFollow(const Solution& solved, const Affine& to_solved, const Field& field) {
  constexpr double kMostPull = 0.1;  // pixels
  for (const double x : {0.2, 0.8}) {
    for (const double y : {0.2, 0.8}) {
      const Point at{x * field.size.width, y * field.size.height};
      if (Distance(solved.Undistorted(to_solved(at)), to_solved(solved.Undistorted(at))) > kMostPull)
        return false;
    }
  }
  return Distance(to_solved(field.centre()), field.centre()) < 0.25 * field.radius();
}

void NoteCentre(const FrameInfo& frame, SkyPosition centre, FrameResult& result) {
  result.figures["solved_ra"] = centre.ra, result.figures["solved_dec"] = centre.dec;
  const std::optional<SkyPosition> pointing = PointingOf(frame);
  if (!pointing) return;
  const Point offset = OffsetInArcseconds(*pointing, centre);
  result.figures["offset_east"] = offset.x, result.figures["offset_north"] = offset.y;
}

}  // namespace

Locator Locator::Restarted() const {
  Locator restarted = *this;
  restarted.anchor_.reset();
  return restarted;
}

std::shared_ptr<const Solution> Locator::Find(const StarCatalog& catalog, const Field& field, Hint hint,
                                              int max_order) {
  if (field.stars.stars.size() < kLeastStars) return nullptr;
  // A search in vain holds up the frames behind it, and a field that is not in the catalogue never will be.
  const auto misses = static_cast<unsigned>(misses_++);
  if (misses % 16 != 0 && !std::has_single_bit(misses)) return nullptr;
  const bool thorough = misses == 0 || misses == 8 || misses % 256 == 0;
  if (!hint.centre) hint.centre = last_.centre;
  if (last_.scale) hint.scale = last_.scale;
  absl::StatusOr<Solution> solved = Solve(catalog, field, hint, {max_order, thorough});
  if (!solved.ok()) return nullptr;
  misses_ = 0, last_ = {solved->ToSky(field.centre()), solved->scale()};
  return std::make_shared<const Solution>(*std::move(solved));
}

std::shared_ptr<const Solution> Locator::Locate(const StarCatalog& catalog, const FrameInfo& frame,
                                                const StarList& stars, const Placement& placement,
                                                Method method, int max_order, FrameResult& result) {
  Field field{.size = {frame.width, frame.height}, .year = YearOf(frame)};
  const Point centre = frame.distortion ? (*frame.distortion)(field.centre()) : field.centre();
  if (frame.distortion) max_order = 1;
  const bool tied = anchor_ && anchor_->field == placement.field && placement.IsByLight();
  std::shared_ptr<const Solution> solution, expected = anchor_ ? anchor_->solution : nullptr;
  if (tied) {
    const Affine to_solved = anchor_->from_field.After(placement.fit.transform);
    solution = expected = Following(*anchor_->solution, to_solved, centre);
    if (!CanFollow(*anchor_->solution, to_solved, field)) solution = nullptr;
  }
  if (!solution || method == Method::kFit) {
    field.stars = stars;
    absl::StatusOr<Solution> own = absl::NotFoundError("");
    if (expected)
      own = SolveAsExpected(catalog, field, [&](Point at) { return expected->ToSky(at); }, {max_order});
    if (own.ok()) solution = std::make_shared<const Solution>(*std::move(own));
    if (!solution) solution = Find(catalog, field, HintOf(frame), max_order);
  }
  if (!solution) return nullptr;
  if (!solution->matches.empty()) {
    // Only light ties a frame to its field's others: a header may be wrong.
    const bool firm = placement.IsByLight() || placement.method == RegisteredBy::kReference;
    anchor_ = {firm ? placement.field : -1, placement.fit.transform.Inverse(), solution};
  }
  NoteCentre(frame, solution->ToSky(centre), result);
  return solution;
}

}  // namespace nightjar::astrometry
