#include "server/insight/target_track.h"

#include <algorithm>
#include <map>

#include "pipeline/base/status.h"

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

TargetTrack::TargetTrack(Point place) : place_(place) {}
TargetTrack::~TargetTrack() = default;

absl::Status TargetTrack::Update(const std::shared_ptr<ObservationHost>& host, const ObservationView& view,
                                 const Yields& yields, std::uint64_t revision) {
  if (past_ && past_->done()) {
    const std::vector<photometry::GrowthPoint> earlier = past_->Points();
    growth_.insert(growth_.begin(), earlier.begin(), earlier.end());
    past_.reset();
  }
  const bool changed = std::min(revision, std::max(view.stack_revision, view.generation)) > revision_;
  // A stack that was released from the device keeps its last measurement.
  if (!changed || view.BoundsOf(layer_name::kStack).empty()) return absl::OkStatus();

  const double fwhm = SeeingOf(*host, view);
  NIGHTJAR_ASSIGN_OR_RETURN(const photometry::Detection detection,
                            photometry::DetectTarget(CutterOf(*host), place_, fwhm));
  revision_ = view.revision;
  const photometry::GrowthPoint now{yields.stack(), detection};
  const bool seen = std::isfinite(now.detection.snr()) && now.stack.frames > 0;
  if (yields.edition() != edition_ || !seen) {
    edition_ = yields.edition();
    growth_.clear(), past_.reset();
  }
  if (!seen) return absl::OkStatus();
  if (growth_.empty() && now.stack.frames > 1) past_ = std::make_unique<Past>(host, now, fwhm);
  Record(now);
  return absl::OkStatus();
}

void TargetTrack::Record(const photometry::GrowthPoint& point) {
  while (!growth_.empty() && growth_.back().stack.frames >= point.stack.frames) growth_.pop_back();
  const std::size_t count = growth_.size();
  if (count >= 2 &&
      growth_[count - 1].stack.frames < photometry::kGrowthStep * growth_[count - 2].stack.frames)
    growth_.pop_back();
  growth_.push_back(point);
}

}  // namespace nightjar::insight
