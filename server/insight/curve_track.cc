#include "server/insight/curve_track.h"

#include <algorithm>

#include "pipeline/base/status.h"

namespace nightjar::insight {

absl::StatusOr<std::unique_ptr<CurveTrack>> CurveTrack::Begin(ObservationHost& host, Point star,
                                                              double fwhm) {
  // It starts from the clock, so that a restarted daemon does not repeat one.
  static std::atomic<unsigned> editions = static_cast<unsigned>(absl::ToUnixMillis(absl::Now()));
  auto track = std::make_unique<CurveTrack>();
  NIGHTJAR_ASSIGN_OR_RETURN(track->stars_, photometry::ChooseCurveStars(CutterOf(host), star, fwhm));
  track->fwhm_ = fwhm;
  track->edition_ = ++editions;
  return track;
}

absl::StatusOr<LightCurve> CurveTrack::Read(const std::shared_ptr<ObservationHost>& host, std::size_t frames,
                                            std::size_t first) {
  constexpr std::size_t kMostPoints = 2000;
  if (visit_ && visit_->done()) {
    const std::unique_ptr<BackgroundVisit> ended = std::move(visit_);
    NIGHTJAR_RETURN_IF_ERROR(ended->status());
    next_frame_ = ended->next();
  }
  if (!visit_ && next_frame_ < frames) {
    visit_ = std::make_unique<BackgroundVisit>(
        host, next_frame_, [this](const FrameResult& frame, const FrameCutter& cut) { Add(frame, cut); });
  }
  const std::lock_guard lock(mutex_);
  first = std::min(first, points_.size());
  const auto wanted = std::span(points_).subspan(first, std::min(kMostPoints, points_.size() - first));
  return LightCurve{.points = {wanted.begin(), wanted.end()},
                    .comparisons = stars_.comparisons,
                    .complete = !visit_ && first + wanted.size() == points_.size(),
                    .edition = edition_};
}

void CurveTrack::Add(const FrameResult& frame, const FrameCutter& cut) {
  if (!visited_.insert(frame.id).second) return;
  const photometry::RelativeFlux flux =
      photometry::MeasureRelativeFlux(cut, stars_.star, stars_.comparisons, fwhm_);
  if (std::isnan(flux.flux)) return;
  const std::lock_guard lock(mutex_);
  points_.push_back({frame.id, flux});
}

}  // namespace nightjar::insight
