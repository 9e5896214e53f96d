#include "pipeline/mosaic/shared_stars.h"

#include <algorithm>

#include "pipeline/geometry/direction.h"
#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/registration/matching.h"

namespace nightjar::mosaic {
namespace {

constexpr std::size_t kMostSharedStars = 200;

// The stars of one piece in the pixels of the placed one.
struct StarsNearOverlap {
  StarList moved;
  std::vector<Star> own;  // the same, as they were measured
  int clear_inside = 0;   // bright ones that should lie well within the other piece
};

// Of `piece`, those which its WCS puts on `other` or near it, or all of them when either has none.
StarsNearOverlap StarsNear(const Piece& piece, const Piece& other, bool onto_other) {
  const Rect bounds = other.file.bounds();
  const int side = std::min(bounds.width, bounds.height);
  StarsNearOverlap near{piece.stars};
  near.moved.stars.clear();
  for (const Star& star : piece.stars.stars) {
    if (near.own.size() == kMostSharedStars) break;
    Star moved = star;
    if (piece.plate && other.plate) {
      const SkyPosition place = piece.plate->ToSky(star.position);
      const Point roughly = other.plate->wcs.ToPixel(place);
      if (!Holds(Grown(bounds, side / 8), roughly.x, roughly.y)) continue;
      if (Holds(Grown(bounds, -side / 8), roughly.x, roughly.y) && piece.stars.IsClear(star.height))
        ++near.clear_inside;
      if (onto_other) moved.position = other.plate->ToPixel(place);
      if (!std::isfinite(moved.position.x + moved.position.y)) continue;
    }
    near.own.push_back(star), near.moved.stars.push_back(moved);
  }
  near.moved.count = static_cast<int>(near.own.size());
  return near;
}

// Stars in one place by chance are rare beside those of a WCS that is right.
bool AgreeAlready(const StarReference& reference, const StarList& subject) {
  const double reach = 0.4 * reference.Tolerance(subject);
  const auto count = [&](double shift) {
    return std::ranges::count_if(subject.stars, [&](const Star& star) {
      return reference.Nearest({star.position.x + shift, star.position.y}, reach) != nullptr;
    });
  };
  const std::size_t fewer = std::min(subject.stars.size(), reference.catalogue().stars.size());
  const auto agreeing = static_cast<std::size_t>(count(0)),
             by_chance = static_cast<std::size_t>(count(10 * reach));
  return agreeing >= kLeastSharedStars + 3 * by_chance && 5 * agreeing >= fewer;
}

}  // namespace

void FindSharedStars(const Piece& placed, const Piece& loose, SharedStars& shared) {
  constexpr int kManyStars = 10;
  if (loose.plate ? GapBetween(placed.outline(), loose.outline()) > 0.1 : loose.target != placed.target)
    return;
  const StarsNearOverlap ours = StarsNear(loose, placed, true), theirs = StarsNear(placed, loose, false);
  if (ours.own.empty() || theirs.own.empty()) return;
  const StarReference reference(theirs.moved, {placed.file.bounds().width, placed.file.bounds().height});
  std::optional<StarMatch> match = AgreeAlready(reference, ours.moved)
                                       ? reference.Refine(ours.moved, {})
                                       : MatchStars(reference, ours.moved, {});
  const bool few = std::min(ours.moved.CountClear(), theirs.moved.CountClear()) < kManyStars;
  if (!match && few && loose.plate) match = MatchFewStars(reference, ours.moved, {}, Affine());
  // A header is not wrong by a half turn, which one or two stars fit as well.
  if (match && loose.plate && match->transform.xx < 0.9 && match->matched < kManyStars) match.reset();
  if (!match) {
    if (std::min(ours.clear_inside, theirs.clear_inside) >= kManyStars) shared.contradicted_by = placed.name;
    return;
  }
  for (std::size_t k = 0; k < ours.own.size(); ++k) {
    const Star* partner =
        reference.Nearest(match->transform(ours.moved.stars[k].position), reference.Tolerance(ours.moved));
    if (!partner) continue;
    Star measured = ours.own[k];
    measured.error = std::hypot(measured.error, partner->error);
    shared.matches.push_back({measured, {}, DirectionOf(placed.plate->ToSky(partner->position))});
  }
}

}  // namespace nightjar::mosaic
