#include "pipeline/imaging/frame_plates.h"

#include <algorithm>

#include "pipeline/astrometry/fit.h"

namespace nightjar {
namespace {

std::size_t CountMatches(const SweptFrame& record) {
  return record.stacked() && record.solution ? record.solution->matches.size() : 0;
}

// The frames show the same stars again and again, with the same errors in the catalogue, so it is the stars
// of one frame that must support the order.
int OrderSupportedBy(std::size_t stars) {
  return stars < 12 ? 1 : stars < 80 ? 3 : Distortion::kMaxOrder;
}

}  // namespace

FramePlates::FramePlates(std::span<const SweptFrame> records, Size size, int max_order)
    : field_{.size = size} {
  constexpr std::size_t kMostFrames = 16;
  constexpr int kRounds = 3;
  std::vector<const SweptFrame*> frames;
  for (const SweptFrame& record : records) {
    if (CountMatches(record) >= 3) frames.push_back(&record);
  }
  if (frames.empty()) return;
  std::ranges::stable_sort(frames, std::greater(), [](const SweptFrame* one) { return CountMatches(*one); });
  frames.resize(std::min(frames.size(), kMostFrames));
  best_ = frames.front();
  common_ = {best_->solution->wcs, max_order > 1 ? best_->solution->distortion : nullptr};
  plane_ = common_.wcs;
  for (int round = 0; round < kRounds && frames.size() > 1; ++round)
    FitCommonDistortion(frames, std::min(max_order, OrderSupportedBy(CountMatches(*best_))));
  best_wcs_ = FitFrame(*best_);
}

Point FramePlates::Ideal(Point pixel) const {
  return plane_.ToPixel(common_.ToSky(pixel));
}

Wcs FramePlates::FitFrame(const SweptFrame& record) const {
  std::vector<astrometry::MatchedStar> matches = record.solution->matches;
  for (astrometry::MatchedStar& match : matches) match.measured.position = Ideal(match.measured.position);
  return astrometry::FitSolution(field_, std::move(matches), 1).wcs;
}

// Each frame's stars are moved on the sky as if that frame had pointed where `plane_` does.
void FramePlates::FitCommonDistortion(std::span<const SweptFrame* const> frames, int max_order) {
  std::vector<astrometry::MatchedStar> pooled;
  for (const SweptFrame* frame : frames) {
    const Wcs own = FitFrame(*frame);
    for (astrometry::MatchedStar match : frame->solution->matches) {
      match.direction = DirectionOf(plane_.ToSky(own.ToPixel(PositionOf(match.direction))));
      pooled.push_back(match);
    }
  }
  const astrometry::Solution fitted = astrometry::FitSolution(field_, std::move(pooled), max_order);
  common_ = {fitted.wcs, fitted.distortion};
}

std::function<SkyPosition(Point)> FramePlates::Of(const SweptFrame& record) const {
  // With fewer, registration by all of the frame's stars keeps the stack sharper.
  constexpr std::size_t kFirmMatches = 30;
  const bool by_header = record.result.registration.method == RegisteredBy::kHeader;
  Wcs wcs = best_wcs_;
  if (CountMatches(record) >= (by_header ? 3 : kFirmMatches)) {
    wcs = FitFrame(record);
  } else {
    const Affine to_best = best_->alignment->to_native.Inverse().After(record.alignment->to_native);
    // Registration knew nothing of the distortion, and is right in the middle of what the two frames share.
    const Point own = field_.centre(), other = to_best.Inverse()(own);
    const Point shared{0.5 * (own.x + other.x), 0.5 * (own.y + other.y)};
    const Point exact = Ideal(to_best(shared)), linear = to_best(Ideal(shared));
    wcs.to_plane = wcs.to_plane.After(Affine::Shift(exact.x - linear.x, exact.y - linear.y)).After(to_best);
  }
  return [this, wcs](Point pixel) { return wcs.ToSky(Ideal(pixel)); };
}

}  // namespace nightjar
