#include "pipeline/mosaic/placing.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/astrometry/fit.h"
#include "pipeline/geometry/local_affine.h"
#include "pipeline/mosaic/grids.h"
#include "pipeline/mosaic/shared_stars.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::mosaic {
namespace {

using Matches = std::vector<astrometry::MatchedStar>;

bool IsVouchedFor(const Piece& piece) {
  return piece.placed_by == PlacedBy::kSolution || piece.placed_by == PlacedBy::kNeighbours;
}

// Detectors of one pointing share its error. Another pointing under the same name has its own.
bool AreOfOnePointing(const Piece& a, const Piece& b) {
  const auto ends_before = [](const Piece& one, const Piece& other) {
    return one.file.header().Number("MJD-END").value_or(NAN) <
           other.file.header().Number("MJD-BEG").value_or(NAN);
  };
  return a.target == b.target && a.filter == b.filter && a.detector != b.detector && !ends_before(a, b) &&
         !ends_before(b, a);
}

// From each star to where the plate would have it, in distortion-free pixels.
std::vector<Point> MissesOf(const astrometry::Solution& plate, const Matches& matches) {
  std::vector<Point> misses;
  for (const astrometry::MatchedStar& match : matches) {
    const Point wanted = plate.wcs.ToPixel(PositionOf(match.direction)),
                own = plate.Undistorted(match.measured.position);
    misses.push_back({wanted.x - own.x, wanted.y - own.y});
  }
  return misses;
}

double TypicalMiss(const astrometry::Solution& plate, const Matches& matches) {
  std::vector<double> lengths;
  for (const Point miss : MissesOf(plate, matches)) lengths.push_back(std::hypot(miss.x, miss.y));
  return Median(lengths);
}

astrometry::Solution ShiftedOnto(astrometry::Solution plate, const Matches& matches) {
  std::vector<double> xs, ys;
  for (const Point miss : MissesOf(plate, matches)) xs.push_back(miss.x), ys.push_back(miss.y);
  plate.wcs.to_plane = plate.wcs.to_plane.After(Affine::Shift(Median(xs), Median(ys)));
  return plate;
}

astrometry::Solution FittedTo(const Piece& piece, Matches matches) {
  constexpr int kMostOrder = 3;
  const auto own = piece.plate ? piece.plate->distortion : nullptr;
  for (astrometry::MatchedStar& match : matches) {
    if (own) match.measured.position = (*own)(match.measured.position);
  }
  const Rect bounds = piece.file.bounds();
  const astrometry::Solution fitted = astrometry::FitSolution({.size = {bounds.width, bounds.height}},
                                                              std::move(matches), own ? 1 : kMostOrder);
  return {fitted.wcs, own ? own : fitted.distortion};
}

// The stars lie along an edge, and a fit to them can be far off at the other. So a WCS is changed no more
// than they demand.
astrometry::Solution LeastChanged(const Piece& piece, const Matches& matches) {
  if (!piece.plate) return FittedTo(piece, matches);
  const astrometry::Solution shifted = ShiftedOnto(*piece.plate, matches);
  const astrometry::Solution best = matches.size() < kLeastSharedStars ? shifted : FittedTo(piece, matches);
  const double enough = 1.3 * TypicalMiss(best, matches) + 0.05;
  if (TypicalMiss(*piece.plate, matches) <= enough) return *piece.plate;
  return TypicalMiss(shifted, matches) <= enough ? shifted : best;
}

class Placer {
 public:
  explicit Placer(std::vector<Piece>& pieces)
      : pieces_(pieces), shared_(pieces.size()), faults_(pieces.size()) {
    for (std::size_t k = 0; k < pieces.size(); ++k) waiting_.push_back(k);
  }

  // One for each piece; empty for those that were placed.
  std::vector<std::string> Run() {
    std::vector<std::size_t> vouched = waiting_;
    std::erase_if(vouched, [&](std::size_t k) { return !IsVouchedFor(pieces_[k]); });
    std::erase_if(waiting_, [&](std::size_t k) { return IsVouchedFor(pieces_[k]); });
    for (const std::size_t k : vouched) OfferStarsOf(k);
    while (!waiting_.empty()) {
      const auto next = std::ranges::max_element(waiting_, {}, [&](std::size_t k) { return Promise(k); });
      const std::size_t index = *next;
      waiting_.erase(next);
      faults_[index] = Place(pieces_[index], shared_[index]);
      if (faults_[index].empty()) OfferStarsOf(index);
    }
    return faults_;
  }

 private:
  // The firmest ties go first. A piece that might yet be tied by another goes last.
  std::ptrdiff_t Promise(std::size_t index) const {
    const SharedStars& shared = shared_[index];
    if (shared.matches.size() >= kLeastSharedStars) return std::ssize(shared.matches);
    return pieces_[index].plate && shared.contradicted_by.empty() ? std::ssize(shared.matches) : -1;
  }

  void OfferStarsOf(std::size_t placed) {
    for (const std::size_t k : waiting_) FindSharedStars(pieces_[placed], pieces_[k], shared_[k]);
  }

  static std::string Place(Piece& piece, const SharedStars& shared) {
    constexpr double kMostMiss = 0.25, kUsualFwhm = 3;  // of the stars' FWHM; pixels
    const bool firm = shared.matches.size() >= kLeastSharedStars;
    if (!firm && !piece.plate) return "it has no WCS, and shares too few stars with the others";
    if (!firm && !shared.contradicted_by.empty())
      return fmt::format("its WCS lays it over {}, but their stars are not the same", shared.contradicted_by);
    if (shared.matches.empty()) return "";
    const astrometry::Solution plate = LeastChanged(piece, shared.matches);
    const double miss = TypicalMiss(plate, shared.matches);
    if (!(miss < kMostMiss * (piece.stars.fwhm > 0 ? piece.stars.fwhm : kUsualFwhm))) {
      return firm ? fmt::format("its stars stay {:.1f} px from its neighbours', so it needs a plate solution",
                                miss)
                  : "";
    }
    piece.plate = plate;
    if (firm) piece.placed_by = PlacedBy::kNeighbours;
    return "";
  }

  std::vector<Piece>& pieces_;
  std::vector<std::size_t> waiting_;
  std::vector<SharedStars> shared_;
  std::vector<std::string> faults_;
};

}  // namespace

void CorrectHeaders(std::vector<Piece>& pieces) {
  constexpr double kMostGap = 1.5;
  for (Piece& piece : pieces) {
    if (!piece.plate || piece.placed_by != PlacedBy::kHeader) continue;
    std::vector<const Piece*> guides;
    for (const Piece& other : pieces) {
      if (other.claimed && AreOfOnePointing(piece, other) &&
          GapBetween({*other.claimed, other.file.bounds()}, piece.outline()) < kMostGap)
        guides.push_back(&other);
    }
    if (guides.empty()) continue;
    const Wcs own = piece.plate->wcs;
    const auto by_guide = [&](const Piece& guide, Point pixel) {
      return guide.plate->wcs.ToSky(guide.claimed->ToPixel(own.ToSky(pixel)));
    };
    const Point middle = MiddleOf(piece.file.bounds());
    const Wcs degrees{by_guide(*guides.front(), middle)};
    const auto by_all = [&](Point pixel) {
      Point sum;
      for (const Piece* guide : guides) {
        const Point at = degrees.ToPixel(by_guide(*guide, pixel));
        sum.x += at.x, sum.y += at.y;
      }
      return Point{sum.x / static_cast<double>(guides.size()), sum.y / static_cast<double>(guides.size())};
    };
    piece.plate->wcs = {degrees.tangent_point, AffineNear(by_all, middle, middle.x)};
    piece.placed_by = PlacedBy::kCorrectedHeader;
  }
}

std::vector<std::string> PlaceByNeighbours(std::vector<Piece>& pieces) {
  const std::vector<std::string> faults = Placer(pieces).Run();
  std::vector<Piece> placed;
  std::vector<std::string> reasons;
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    if (faults[k].empty()) {
      placed.push_back(std::move(pieces[k]));
    } else {
      reasons.push_back(fmt::format("{}: {}", pieces[k].name, faults[k]));
    }
  }
  pieces = std::move(placed);
  return reasons;
}

}  // namespace nightjar::mosaic
