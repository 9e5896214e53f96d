#include "server/insight/target_track.h"

#include <algorithm>
#include <map>
#include <utility>

#include "pipeline/base/status.h"
#include "pipeline/geometry/measures.h"
#include "server/insight/standing.h"

namespace nightjar::insight {

// Shows the earlier frames to a PastGrowth, on the worker.
class TargetTrack::Past {
 public:
  Past(const std::shared_ptr<ObservationHost>& host, const photometry::GrowthPoint& present, double fwhm)
      : recipe_(host->recipe().value_or(Recipe{})),
        exposures_(Exposures(*host)),
        growth_(present, fwhm),
        visit_(host, 0, [this](const FrameResult& frame, const FrameCutter& cut) { Add(frame, cut); }) {}

  bool done() const { return visit_.done(); }
  std::vector<photometry::GrowthPoint> Points() const { return growth_.Points(); }  // once done

 private:
  using ExposureById = std::map<std::string, std::optional<double>>;
  static ExposureById Exposures(const ObservationHost& host) {
    ExposureById exposures;
    for (const FrameView& frame : host.Frames()) exposures[frame.result.id] = frame.exposure;
    return exposures;
  }

  void Add(const FrameResult& frame, const FrameCutter& cut) {
    const bool scaled = recipe_.scale_transparency && frame.quality.transparency > 0;
    growth_.Add(YieldOf(frame, exposures_[frame.id], recipe_.output_scale),
                scaled ? frame.quality.transparency : 1, cut);
  }

  const Recipe recipe_;
  ExposureById exposures_;
  photometry::PastGrowth growth_;
  BackgroundVisit visit_;  // last, so that it ends first
};

TargetTrack::TargetTrack(const TrackRecord* earlier) {
  if (earlier) record_ = *earlier;
}

TargetTrack::~TargetTrack() = default;

bool TargetTrack::TakePast() {
  if (!past_ || !past_->done()) return false;
  const std::vector<photometry::GrowthPoint> earlier = std::exchange(past_, nullptr)->Points();
  record_->growth.insert(record_->growth.begin(), earlier.begin(), earlier.end());
  record_->complete = true;
  return true;
}

absl::StatusOr<bool> TargetTrack::Update(const std::shared_ptr<ObservationHost>& host,
                                         const ObservationView& view, const Yields& yields, Point place,
                                         std::uint64_t revision) {
  constexpr double kSamePlace = 0.5;  // pixels
  if (record_ && (Distance(record_->place, place) > kSamePlace || !yields.Continues(record_->lineup)))
    record_.reset(), past_.reset();
  const bool grown = TakePast();
  const bool due = !record_ || Distance(record_->place, place) > 0 ||
                   std::min(revision, std::max(view.stack_revision, view.generation)) > revision_;
  if (!due || !IsMeasurable(view) || view.BoundsOf(layer_name::kStack).empty()) return grown;

  const double fwhm = SeeingOf(*host, view);
  const absl::StatusOr<photometry::Detection> detection =
      photometry::DetectTarget(CutterOf(*host), place, fwhm);
  if (!IsMeasurable(host->View())) return grown;  // it has left the device meanwhile
  NIGHTJAR_RETURN_IF_ERROR(detection.status());
  revision_ = view.revision;
  const photometry::GrowthPoint now{yields.stack(), *detection};
  const bool seen = std::isfinite(now.detection.snr()) && now.stack.frames > 0;
  // A restart may have cut the measuring of the past short.
  if (!record_ || !seen || (!record_->complete && !past_)) record_.emplace(), past_.reset();
  record_->place = place, record_->lineup = yields.lineup();
  if (!seen) return true;
  if (record_->growth.empty() && now.stack.frames > 1)
    past_ = std::make_unique<Past>(host, now, fwhm), record_->complete = false;
  Append(now);
  return true;
}

void TargetTrack::Append(const photometry::GrowthPoint& point) {
  std::vector<photometry::GrowthPoint>& growth = record_->growth;
  while (!growth.empty() && growth.back().stack.frames >= point.stack.frames) growth.pop_back();
  const std::size_t count = growth.size();
  if (count >= 2 && growth[count - 1].stack.frames < photometry::kGrowthStep * growth[count - 2].stack.frames)
    growth.pop_back();
  growth.push_back(point);
}

Point TargetTrack::Centre(Point place) const {
  if (!record_ || record_->growth.empty()) return place;
  const Point centre = record_->growth.back().detection.centre;
  return Distance(centre, record_->place) > 0 ? centre : place;
}

}  // namespace nightjar::insight
