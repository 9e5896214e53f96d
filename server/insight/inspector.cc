#include "server/insight/inspector.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/geometry/measures.h"
#include "server/insight/standing.h"

namespace nightjar::insight {
namespace {

constexpr double kFarthestPixel = 1e6;
constexpr char kMarkARange[] = "This is a spectrum: mark a range of wavelengths, and not a position.";

bool Plausible(Point position) {
  return std::abs(position.x) <= kFarthestPixel && std::abs(position.y) <= kFarthestPixel;
}

absl::Status CheckPixel(Point position) {
  if (Plausible(position)) return absl::OkStatus();
  return BadInput("({}, {}) is not a position in a stack", position.x, position.y);
}

}  // namespace

absl::Status Inspector::MarkTarget(const Mark& mark) {
  NIGHTJAR_RETURN_IF_ERROR(CheckNameAndGoal(mark.name, mark.goal));
  if (IsOfSpectra(host_->View())) return absl::FailedPreconditionError(kMarkARange);
  const auto* sky = std::get_if<SkyPosition>(&mark.place);
  NIGHTJAR_RETURN_IF_ERROR(sky ? photometry::CheckPosition(*sky) : CheckPixel(std::get<Point>(mark.place)));
  const std::lock_guard lock(mutex_);
  NIGHTJAR_RETURN_IF_ERROR(spectra_.RemoveRange(mark.name));
  return WriteMark(*host_, mark);
}

absl::Status Inspector::ChangeGoal(const std::string& name, double goal) {
  NIGHTJAR_RETURN_IF_ERROR(CheckNameAndGoal(name, goal));
  const std::lock_guard lock(mutex_);
  for (const Mark& mark : ReadMarks(*host_)) {
    if (mark.name == name) return WriteMark(*host_, {name, mark.place, goal});
  }
  return BadInput("a position is needed, since no star is marked as '{}'", name);
}

absl::Status Inspector::WithFreeName(const std::string& stem,
                                     const std::function<absl::Status(std::string)>& mark) {
  const std::lock_guard lock(naming_);
  const Notes notes = host_->notes();
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{} {}", stem, number);
    if (!notes.contains(photometry::KeyOfMark(name)) && !notes.contains(spectra::KeyOfRange(name)))
      return mark(std::move(name));
  }
}

absl::StatusOr<TargetReport> Inspector::Follow(const Mark& mark, const ObservationView& view,
                                               const std::optional<Wcs>& wcs, std::uint64_t asked_at,
                                               bool& changed) {
  TargetReport report{.mark = mark};
  const auto* sky = std::get_if<SkyPosition>(&mark.place);
  if (sky) report.sky = *sky;
  if (IsOfSpectra(view)) {
    report.forecast = {.outlook = photometry::Outlook::kStalled, .message = kMarkARange};
    return report;
  }
  const Point place = !sky ? std::get<Point>(mark.place) : wcs ? wcs->ToPixel(*sky) : Point{NAN, NAN};
  if (Plausible(place)) {
    const std::shared_ptr<const TrackRecords> stored = host_->tracks();
    const auto earlier = stored->find(mark.name);
    TargetTrack& track =
        targets_.try_emplace(mark.name, earlier == stored->end() ? nullptr : &earlier->second).first->second;
    NIGHTJAR_ASSIGN_OR_RETURN(const bool updated, track.Update(host_, view, yields_, place, asked_at));
    changed |= updated;
    if (const TrackRecord* record = track.record())
      report.growth = record->growth, report.growth_complete = record->complete;
    report.position = track.Centre(place);
    if (wcs) report.sky = wcs->ToSky(*report.position);
    report.forecast = photometry::Predict(report.growth, yields_.recent(), mark.goal);
    report.rebuilding = AwaitsRebuild(view, yields_, track.record());
  } else {
    report.forecast.message = wcs ? "These coordinates are far from the field."
                                  : "The stack has no sky coordinates to find this target by.";
    report.rebuilding = !wcs && view.partial && view.live.frames == 0;
  }
  report.forecast = Qualified(std::move(report.forecast), view, report.rebuilding);
  if (report.rebuilding || !report.growth_complete) host_->NoteWatched();
  return report;
}

absl::StatusOr<std::vector<TargetReport>> Inspector::Targets() {
  // Callers who queue for the lock share the first measurement that is newer than their question.
  const std::uint64_t asked_at = host_->revision();
  const std::lock_guard lock(mutex_);
  const std::vector<Mark> marks = ReadMarks(*host_);
  bool changed = std::erase_if(targets_, [&](const auto& entry) {
                   return std::ranges::count(marks, entry.first, &Mark::name) == 0;
                 }) > 0;
  const ObservationView view = host_->View();
  if (IsMeasurable(view)) frames_measured_ = view.live.frames, generation_measured_ = view.generation;
  std::vector<TargetReport> reports;
  if (!marks.empty()) {
    const std::optional<Wcs> wcs = WcsOf(*host_, view);
    yields_.Update(*host_, view);
    for (const Mark& mark : marks) {
      NIGHTJAR_ASSIGN_OR_RETURN(reports.emplace_back(), Follow(mark, view, wcs, asked_at, changed));
    }
  }
  if (!changed) return reports;
  TrackRecords records;
  for (const auto& [name, track] : targets_) {
    if (track.record()) records[name] = *track.record();
  }
  host_->SetTracks(std::move(records));
  return reports;
}

void Inspector::KeepUp() {
  const ObservationView view = host_->View();
  if (view.live.frames == 0 || !IsMeasurable(view)) return;
  {
    const std::lock_guard lock(mutex_);
    if (view.generation == generation_measured_ &&
        view.live.frames < photometry::kGrowthStep * frames_measured_)
      return;
  }
  // Whoever asks next meets the same errors.
  Targets().IgnoreError();
  spectra_.Ranges().IgnoreError();
}

absl::StatusOr<StarReport> Inspector::MeasureStar(Point near, double reach) const {
  constexpr double kLongestReach = 100;
  NIGHTJAR_RETURN_IF_ERROR(CheckPixel(near));
  if (!(reach >= 0 && reach <= kLongestReach))
    return BadInput("reach must be from 0 to {} pixels", kLongestReach);
  host_->NoteWatched();
  if (!IsMeasurable(host_->View())) NIGHTJAR_RETURN_IF_ERROR(host_->AwaitLiveStack());
  NIGHTJAR_ASSIGN_OR_RETURN(
      photometry::InspectedStar inspected,
      photometry::InspectStar(CutterOf(*host_), near, reach, SeeingOf(*host_, host_->View())));
  StarReport star{std::move(inspected)};
  // These are read only now, since the observer may have changed them during the measurement.
  const double from_a_star = ReadCalibration(*host_).zero_point();
  const ObservationView view = host_->View();
  if (star.found) {
    // A zero point from the observer's own star is for the aperture in which that was measured.
    star.magnitude = std::isfinite(from_a_star) ? photometry::MagnitudeOf(star.flux, from_a_star)
                                                : photometry::MagnitudeOf(star.total, view.zero_point);
    star.magnitude_error =
        photometry::MagnitudeOf(star.total, 0) - photometry::MagnitudeOf(star.total + star.total_error, 0);
    if (std::isnan(star.magnitude)) star.magnitude_error = NAN;
  }
  if (const std::optional<Wcs> wcs = WcsOf(*host_, view)) {
    star.sky = wcs->ToSky(star.detection.centre);
    star.pixel_scale = 3600 * PixelScaleOf(*wcs);
  }
  return star;
}

absl::Status Inspector::GetLightCurve(const v1::GetLightCurveRequest& request,
                                      v1::GetLightCurveResponse& response) {
  const std::lock_guard lock(mutex_);
  return curves_.Read(host_, request, response);
}

absl::Status Inspector::IdentifyStar(Point star, std::optional<double> magnitude,
                                     std::optional<SkyPosition> position) {
  constexpr double kLeastSnr = 5;
  if (!magnitude && !position) return BadInput("give the star's magnitude, its position, or both");
  NIGHTJAR_ASSIGN_OR_RETURN(const StarReport report, MeasureStar(star, 0));
  if (!report.found || report.detection.snr() < kLeastSnr)
    return absl::FailedPreconditionError("there is no clear star there");
  if (magnitude && report.saturated) {
    return absl::FailedPreconditionError("the star is saturated: choose a fainter one for the zero point");
  }
  const std::lock_guard lock(mutex_);
  photometry::FieldCalibration calibration = ReadCalibration(*host_);
  if (magnitude) NIGHTJAR_RETURN_IF_ERROR(calibration.SetMagnitude(report.flux, *magnitude));
  if (position)
    NIGHTJAR_RETURN_IF_ERROR(
        calibration.SetPosition(HeaderWcs(host_->View()), report.detection.centre, *position));
  return WriteCalibration(*host_, calibration);
}

absl::Status Inspector::ForgetStars() {
  const std::lock_guard lock(mutex_);
  return WriteCalibration(*host_, photometry::FieldCalibration());
}

}  // namespace nightjar::insight
