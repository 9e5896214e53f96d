#include "server/insight/target_track.h"

#include <algorithm>
#include <map>

#include "pipeline/base/status.h"

namespace nightjar::insight {

// Stacks the frames up to `present` anew, around the target, and measures it on the way.
class TargetTrack::Past {
 public:
  Past(const std::shared_ptr<ObservationHost>& host, const photometry::GrowthPoint& present, double fwhm)
      : present_(present),
        fwhm_(fwhm),
        recipe_(host->recipe().value_or(Recipe{})),
        exposures_(Exposures(*host)),
        region_(photometry::DetectionRegion(present.detection.centre, fwhm)),
        sum_(region_.width, region_.height),
        weight_(region_.width, region_.height),
        visit_(host, 0, [this](const FrameResult& frame, const FrameCutter& cut) { Add(frame, cut); }) {}

  bool done() const { return visit_.done(); }

  // Once done. The last point and `present` show the same frames, which puts the others in the live stack's
  // units and gives them the source's photons.
  std::vector<photometry::GrowthPoint> Points() {
    if (points_.empty() || points_.back().stack.frames != present_.stack.frames) return {};
    const photometry::Detection last = points_.back().detection, &live = present_.detection;
    points_.pop_back();
    for (photometry::GrowthPoint& point : points_) {
      point.detection.depth *= live.depth / last.depth;
      point.detection.flux *= live.sky_noise / last.sky_noise;
      point.detection.sky_noise *= live.sky_noise / last.sky_noise;
      point.detection.noise *= live.noise / last.noise;
    }
    return std::move(points_);
  }

 private:
  using ExposureById = std::map<std::string, std::optional<double>>;
  static ExposureById Exposures(const ObservationHost& host) {
    ExposureById exposures;
    for (const FrameView& frame : host.Frames()) exposures[frame.result.id] = frame.exposure;
    return exposures;
  }

  // On the worker.
  void Add(const FrameResult& frame, const FrameCutter& cut) {
    const photometry::FrameYield yield = YieldOf(frame, exposures_[frame.id], recipe_.output_scale);
    if (stack_.frames == present_.stack.frames || !(yield.weight > 0)) return;
    stack_.Add(yield);
    const double transparency =
        recipe_.scale_transparency && frame.quality.transparency > 0 ? frame.quality.transparency : 1;
    const Image<float> pixels = cut(region_);
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      if (!std::isfinite(pixels.pixels()[i])) continue;
      sum_.pixels()[i] += static_cast<float>(yield.weight / transparency) * pixels.pixels()[i];
      weight_.pixels()[i] += static_cast<float>(yield.weight);
    }
    const bool due = points_.empty() || stack_.frames >= kGrowthStep * points_.back().stack.frames;
    if (!due && stack_.frames < present_.stack.frames) return;
    const Image<float> mean(region_.width, region_.height);
    for (std::size_t i = 0; i < mean.size(); ++i) mean.pixels()[i] = sum_.pixels()[i] / weight_.pixels()[i];
    const photometry::Detection detection =
        photometry::Detect({{region_, mean}, {region_, weight_}}, present_.detection.centre, fwhm_);
    if (std::isfinite(detection.snr())) points_.push_back({stack_, detection});
  }

  const photometry::GrowthPoint present_;
  const double fwhm_;
  const Recipe recipe_;
  ExposureById exposures_;
  const Rect region_;
  Image<float> sum_, weight_;
  photometry::StackYield stack_;
  std::vector<photometry::GrowthPoint> points_;
  BackgroundVisit visit_;  // last, so that it ends first
};

TargetTrack::TargetTrack(Point place) : place_(place) {}
TargetTrack::~TargetTrack() = default;

absl::Status TargetTrack::Update(const std::shared_ptr<ObservationHost>& host, const ObservationView& view,
                                 const Yields& yields, std::uint64_t revision) {
  constexpr double kCentringSnr = 7;
  if (past_ && past_->done()) {
    const std::vector<photometry::GrowthPoint> earlier = past_->Points();
    growth_.insert(growth_.begin(), earlier.begin(), earlier.end());
    past_.reset();
  }
  const bool changed = std::min(revision, std::max(view.stack_revision, view.generation)) > revision_;
  // A stack that was released from the device keeps its last measurement.
  if (!changed || view.bounds[static_cast<int>(Layer::kStack)].empty()) return absl::OkStatus();

  const double fwhm = SeeingOf(*host, view);
  NIGHTJAR_ASSIGN_OR_RETURN(const photometry::StackCutout stack,
                            CutStack(*host, photometry::DetectionRegion(place_, fwhm)));
  revision_ = view.revision;
  const photometry::GrowthPoint now{yields.stack(),
                                    photometry::DetectNear(stack, place_, fwhm, fwhm, kCentringSnr)};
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
  if (count >= 2 && growth_[count - 1].stack.frames < kGrowthStep * growth_[count - 2].stack.frames)
    growth_.pop_back();
  growth_.push_back(point);
}

}  // namespace nightjar::insight
