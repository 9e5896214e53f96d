#include "server/insight/insight.h"

#include "pipeline/base/status.h"
#include "server/insight/inspector.h"

// Leaves an optional field absent for a value that is unknown or endless.
#define SET_IF_FINITE(message, field, value)                                                 \
  do {                                                                                       \
    if (const double value_ = (value); std::isfinite(value_)) (message).set_##field(value_); \
  } while (false)

namespace nightjar::insight {
namespace {

void Put(Point point, v1::StackPosition* message) {
  message->set_x(point.x), message->set_y(point.y);
}

void Put(SkyPosition position, v1::SkyCoordinates* message) {
  message->set_ra(position.ra), message->set_dec(position.dec);
}

SkyPosition Get(const v1::SkyCoordinates& message) {
  return {message.ra(), message.dec()};
}

template <class Request>
absl::StatusOr<Point> PositionOf(const Request& request) {
  if (!request.has_position()) return BadInput("a position is needed");
  return Point{request.position().x(), request.position().y()};
}

void Put(const photometry::Forecast& forecast, v1::Forecast* message) {
  // The two enums are in the same order.
  message->set_outlook(static_cast<v1::Outlook>(v1::OUTLOOK_WAITING + static_cast<int>(forecast.outlook)));
  SET_IF_FINITE(*message, seconds_left, forecast.time_left);
  SET_IF_FINITE(*message, shortest_seconds, forecast.shortest);
  SET_IF_FINITE(*message, longest_seconds, forecast.longest);
  SET_IF_FINITE(*message, frames_left, forecast.frames_left);
  SET_IF_FINITE(*message, snr_ceiling, forecast.ceiling);
  message->set_message(forecast.message);
}

void Put(const TargetReport& report, v1::Target* message) {
  message->set_name(report.mark.name);
  message->set_goal(report.mark.goal);
  if (report.position) Put(*report.position, message->mutable_position());
  if (report.sky) Put(*report.sky, message->mutable_sky());
  Put(report.forecast, message->mutable_forecast());
  message->set_rebuilding(report.rebuilding);
  message->set_growth_complete(report.growth_complete);
  for (const photometry::GrowthPoint& point : report.growth) {
    v1::GrowthPoint& added = *message->add_growth();
    added.set_frames(point.stack.frames);
    added.set_exposure(point.stack.exposure);
    added.set_snr(point.detection.snr());
  }
  if (report.growth.empty()) return;
  const photometry::Detection& now = report.growth.back().detection;
  message->set_snr(now.snr());
  message->set_flux(now.flux);
  message->set_noise(now.noise);
  SET_IF_FINITE(*message, aperture, now.radius);
}

void Put(const RangeReport& report, v1::Target* message) {
  const auto& [mark, outlook, rebuilding] = report;
  Put(TargetReport{.mark = {.name = mark.name, .goal = mark.goal},
                   .growth = outlook.growth,
                   .forecast = outlook.forecast,
                   .rebuilding = rebuilding},
      message);
  v1::SpectralRange& range = *message->mutable_range();
  range.set_low(mark.low), range.set_high(mark.high), range.set_bin(mark.bin);
  SET_IF_FINITE(range, slit_position, outlook.slit_position.value_or(mark.slit_position.value_or(NAN)));
}

absl::Status AddMark(const v1::MarkTargetRequest& request, const std::string& name, Inspector& inspector) {
  if (request.has_range()) {
    const v1::SpectralRange& range = request.range();
    const auto position = range.has_slit_position() ? std::optional(range.slit_position()) : std::nullopt;
    return inspector.spectra().MarkRange(
        {name, range.low(), range.high(), position, range.bin(), request.goal()});
  }
  if (!request.has_sky() && !request.has_position()) return inspector.ChangeGoal(name, request.goal());
  Mark mark{.name = name, .place = Get(request.sky()), .goal = request.goal()};
  if (request.has_position()) mark.place = Point{request.position().x(), request.position().y()};
  return inspector.MarkTarget(mark);
}

absl::Status Identify(const v1::IdentifyStarRequest& request, Inspector& inspector) {
  NIGHTJAR_ASSIGN_OR_RETURN(const Point position, PositionOf(request));
  return inspector.IdentifyStar(position,
                                request.has_magnitude() ? std::optional(request.magnitude()) : std::nullopt,
                                request.has_sky() ? std::optional(Get(request.sky())) : std::nullopt);
}

absl::Status PutTargets(Inspector& inspector, v1::ListTargetsResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto stars, inspector.Targets());
  for (const TargetReport& report : stars) Put(report, response.add_targets());
  NIGHTJAR_ASSIGN_OR_RETURN(const auto ranges, inspector.spectra().Ranges());
  for (const RangeReport& report : ranges) Put(report, response.add_targets());
  return absl::OkStatus();
}

void Put(const StarReport& report, v1::Star* message) {
  constexpr int kFitSteps = 40;
  Put(report.detection.centre, message->mutable_position());
  if (report.sky) Put(*report.sky, message->mutable_sky());
  const photometry::Moffat& fit = report.profile.fit;
  SET_IF_FINITE(*message, fwhm, fit.fwhm);
  SET_IF_FINITE(*message, fwhm_arcsec, fit.fwhm * report.pixel_scale);
  SET_IF_FINITE(*message, flux, report.flux);
  SET_IF_FINITE(*message, flux_error, report.flux_error);
  SET_IF_FINITE(*message, magnitude, report.magnitude);
  SET_IF_FINITE(*message, magnitude_error, report.magnitude_error);
  SET_IF_FINITE(*message, snr, report.detection.snr());
  message->set_saturated(report.saturated);
  const auto put = [](double radius, double value, v1::ProfilePoint* point) {
    point->set_radius(radius), point->set_value(value);
  };
  for (const auto& sample : report.profile.samples) put(sample.radius, sample.value, message->add_profile());
  for (int step = 0; step <= kFitSteps && std::isfinite(fit.fwhm); ++step) {
    const double radius = report.profile.samples.back().radius * step / kFitSteps;
    put(radius, fit(radius), message->add_fit());
  }
}

}  // namespace

Insight::Insight(Observatory& observatory)
    : observatory_(observatory), follower_([this](const std::stop_token& stop) { Follow(stop); }) {}

Insight::~Insight() = default;

absl::StatusOr<std::shared_ptr<Inspector>> Insight::InspectorOf(const std::string& observation_id) {
  NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<ObservationHost> host, observatory_.Find(observation_id));
  const std::lock_guard lock(mutex_);
  auto& [inspector, last] = inspectors_[observation_id];
  last = Clock::now();
  // A removed observation's id may have been taken again.
  if (!inspector || &inspector->host() != host.get())
    inspector = std::make_shared<Inspector>(std::move(host));
  return inspector;
}

std::vector<std::shared_ptr<Inspector>> Insight::InspectorsInUse() {
  constexpr double kLongestUnasked = 60;                   // seconds
  std::vector<std::shared_ptr<Inspector>> in_use, others;  // the others end once the lock is free
  const std::lock_guard lock(mutex_);
  std::erase_if(inspectors_, [&](const auto& entry) {
    const auto& [inspector, last] = entry.second;
    const ObservationView view = inspector->host().View();
    const bool idle =
        view.state == ObservationState::kFinished && view.partial && SecondsBetween(last) > kLongestUnasked;
    const bool goes = idle || !observatory_.Find(entry.first).ok();
    (goes ? others : in_use).push_back(inspector);
    return goes;
  });
  return in_use;
}

void Insight::Follow(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPatience(250), kRest(50);
  // Targets that were marked before a restart go on growing.
  for (const ObservationOutline& outline : observatory_.Outlines()) {
    if (outline.finished) continue;
    const auto host = observatory_.Find(outline.record.id);
    if (host.ok() && !(*host)->notes().empty()) InspectorOf(outline.record.id).IgnoreError();
  }
  for (std::uint64_t seen = 0; !stop.stop_requested() && !observatory_.stopping();) {
    const std::uint64_t changes = observatory_.WaitForChange(seen, kPatience);
    if (std::exchange(seen, changes) == changes) continue;
    for (const auto& inspector : InspectorsInUse()) inspector->KeepUp();
    std::this_thread::sleep_for(kRest);
  }
}

absl::Status Insight::MarkTarget(const v1::MarkTargetRequest& request, v1::MarkTargetResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto inspector, InspectorOf(request.observation_id()));
  std::string name;
  const auto mark = [&](std::string chosen) {
    return AddMark(request, name = std::move(chosen), *inspector);
  };
  NIGHTJAR_RETURN_IF_ERROR(request.numbered() ? inspector->WithFreeName(request.name(), mark)
                                              : mark(request.name()));
  v1::ListTargetsResponse all;
  NIGHTJAR_RETURN_IF_ERROR(PutTargets(*inspector, all));
  for (const v1::Target& target : all.targets()) {
    if (target.name() == name) *response.mutable_target() = target;
  }
  return absl::OkStatus();
}

absl::Status Insight::RemoveTarget(const v1::RemoveTargetRequest& request, v1::RemoveTargetResponse&) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto inspector, InspectorOf(request.observation_id()));
  NIGHTJAR_RETURN_IF_ERROR(inspector->spectra().RemoveRange(request.name()));
  return RemoveMark(inspector->host(), request.name());
}

absl::Status Insight::ListTargets(const v1::ListTargetsRequest& request, v1::ListTargetsResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto inspector, InspectorOf(request.observation_id()));
  return PutTargets(*inspector, response);
}

absl::Status Insight::MeasureStar(const v1::MeasureStarRequest& request, v1::MeasureStarResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto inspector, InspectorOf(request.observation_id()));
  NIGHTJAR_ASSIGN_OR_RETURN(const Point position, PositionOf(request));
  NIGHTJAR_ASSIGN_OR_RETURN(const StarReport report, inspector->MeasureStar(position, request.reach()));
  Put(report, response.mutable_star());
  return absl::OkStatus();
}

absl::Status Insight::GetLightCurve(const v1::GetLightCurveRequest& request,
                                    v1::GetLightCurveResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto inspector, InspectorOf(request.observation_id()));
  return inspector->GetLightCurve(request, response);
}

absl::Status Insight::IdentifyStar(const v1::IdentifyStarRequest& request,
                                   v1::IdentifyStarResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto inspector, InspectorOf(request.observation_id()));
  NIGHTJAR_RETURN_IF_ERROR(request.forget() ? inspector->ForgetStars() : Identify(request, *inspector));
  const photometry::FieldCalibration calibration = ReadCalibration(inspector->host());
  const ObservationView view = inspector->host().View();
  const std::optional<Wcs> header = HeaderWcs(view);
  v1::FieldCalibration& message = *response.mutable_calibration();
  SET_IF_FINITE(message, zero_point, view.zero_point);
  if (const std::optional<Point> offset = calibration.Offset(header)) {
    message.set_offset_east(offset->x), message.set_offset_north(offset->y);
  }
  message.set_known_positions(calibration.stars().size());
  message.set_has_wcs(calibration.Correct(header).has_value());
  return absl::OkStatus();
}

}  // namespace nightjar::insight
