#include "server/insight/inspector.h"

#include <algorithm>

#include "pipeline/base/status.h"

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

bool Within(double distance, Point a, Point b) {
  return std::hypot(a.x - b.x, a.y - b.y) <= distance;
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

absl::StatusOr<std::vector<TargetReport>> Inspector::Targets() {
  constexpr double kSamePlace = 0.5;  // pixels
  // Callers who queue for the lock share the first measurement that is newer than their question.
  const std::uint64_t asked_at = host_->View().revision;
  const std::lock_guard lock(mutex_);
  const std::vector<Mark> marks = ReadMarks(*host_);
  std::erase_if(targets_, [&](const auto& entry) {
    return std::none_of(marks.begin(), marks.end(),
                        [&](const Mark& mark) { return mark.name == entry.first; });
  });
  std::vector<TargetReport> reports;
  const ObservationView view = host_->View();
  frames_measured_ = view.live.frames;
  if (marks.empty()) return reports;
  const std::optional<Wcs> wcs = WcsOf(*host_, view);
  yields_.Update(*host_, view);

  for (const Mark& mark : marks) {
    TargetReport& report = reports.emplace_back(TargetReport{.mark = mark});
    const auto* sky = std::get_if<SkyPosition>(&mark.place);
    if (sky) report.sky = *sky;
    if (IsOfSpectra(view)) {
      report.forecast = {.outlook = photometry::Outlook::kStalled, .message = kMarkARange};
      continue;
    }
    const Point place = !sky ? std::get<Point>(mark.place) : wcs ? wcs->ToPixel(*sky) : Point{NAN, NAN};
    if (!Plausible(place)) {
      report.forecast.message = wcs ? "These coordinates are far from the field."
                                    : "The stack has no sky coordinates to find this target by.";
      continue;
    }
    if (const auto old = targets_.find(mark.name);
        old != targets_.end() && !Within(kSamePlace, old->second.place(), place)) {
      targets_.erase(old);
    }
    TargetTrack& track = targets_.try_emplace(mark.name, place).first->second;
    NIGHTJAR_RETURN_IF_ERROR(track.Update(host_, view, yields_, asked_at));
    // A stack that was released or lost in a restart has to be rebuilt first.
    if (track.growth().empty()) host_->NoteWatched();
    report.growth = track.growth();
    report.growth_complete = track.complete();
    report.position = report.growth.empty() ? place : report.growth.back().detection.centre;
    if (wcs) report.sky = wcs->ToSky(*report.position);
    report.forecast = photometry::Predict(report.growth, yields_.recent(), mark.goal);
  }
  return reports;
}

void Inspector::KeepUp() {
  const int frames = host_->View().live.frames;
  {
    const std::lock_guard lock(mutex_);
    if (frames == 0 || frames < photometry::kGrowthStep * frames_measured_) return;
  }
  // Whoever asks next meets the same error.
  Targets().IgnoreError();
}

absl::StatusOr<StarReport> Inspector::MeasureStar(Point near, double reach) const {
  constexpr double kLongestReach = 100;
  NIGHTJAR_RETURN_IF_ERROR(CheckPixel(near));
  if (!(reach >= 0 && reach <= kLongestReach))
    return BadInput("reach must be from 0 to {} pixels", kLongestReach);
  host_->NoteWatched();
  const ObservationView view = host_->View();
  NIGHTJAR_ASSIGN_OR_RETURN(photometry::InspectedStar inspected,
                            photometry::InspectStar(CutterOf(*host_), near, reach, SeeingOf(*host_, view)));
  StarReport star{std::move(inspected)};
  if (star.found) {
    // A zero point from the observer's own star is for the aperture in which that was measured.
    const bool from_a_star = std::isfinite(ReadCalibration(*host_).zero_point());
    star.magnitude = photometry::MagnitudeOf(from_a_star ? star.flux : star.total, view.zero_point);
    star.magnitude_error =
        photometry::MagnitudeOf(star.total, 0) - photometry::MagnitudeOf(star.total + star.total_error, 0);
    if (std::isnan(star.magnitude)) star.magnitude_error = NAN;
  }
  if (const std::optional<Wcs> wcs = WcsOf(*host_, view)) {
    star.sky = wcs->ToSky(star.detection.centre);
    star.pixel_scale = 3600 * std::sqrt(std::abs(wcs->to_plane.determinant()));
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
  for (const auto& [key, value] : ReadCalibration(*host_).ToNotes())
    NIGHTJAR_RETURN_IF_ERROR(host_->SetNote(key, std::nullopt));
  return absl::OkStatus();
}

}  // namespace nightjar::insight
