#include "server/insight/curve_track.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "pipeline/base/status.h"
#include "pipeline/curves/curve_maker.h"
#include "pipeline/curves/timing.h"
#include "pipeline/curves/tracker.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/photometry/star.h"
#include "server/insight/standing.h"

namespace nightjar::insight {
namespace {

absl::StatusOr<curves::Request> CurveRequestOf(const ObservationHost& host,
                                               const v1::GetLightCurveRequest& asked) {
  constexpr int kMostComparisons = 100;
  constexpr double kWidestAperture = 200;
  if (!asked.has_position()) return BadInput("a position is needed");
  if (asked.comparisons_size() > kMostComparisons)
    return BadInput("there may be at most {} comparison stars", kMostComparisons);
  if (!(asked.aperture() >= 0 && asked.aperture() <= kWidestAperture))
    return BadInput("the aperture must be from 0 to {} pixels", kWidestAperture);
  std::vector<Point> places = {{asked.position().x(), asked.position().y()}};
  for (const v1::StackPosition& star : asked.comparisons()) places.push_back({star.x(), star.y()});
  for (const Point place : places) {
    if (!(Distance(place, {}) < 1e6))
      return BadInput("({}, {}) is not a position in a stack", place.x, place.y);
  }
  curves::Request request = curves::RequestOf(host.recipe().value_or(Recipe()), {}, {});
  request.every_star = false, request.targets = {{.position = places.front(), .name = "the star"}};
  if (places.size() > 1) request.comparisons.clear();
  for (const Point place : std::span(places).subspan(1)) request.comparisons.push_back({place});
  if (asked.aperture() > 0) request.aperture = asked.aperture();
  return request;
}

// Of the first star, with all its points.
absl::StatusOr<v1::GetLightCurveResponse> DescribeCurve(const curves::Photometry& photometry,
                                                        const std::optional<Wcs>& wcs) {
  if (photometry.stars.empty() || !photometry.stars.front().wanted)
    return absl::FailedPreconditionError("the stack has no data there");
  const curves::CurveMaker maker(photometry);
  const curves::Timing timing(photometry, {wcs});
  const curves::Curve curve = maker.CurveOf(0);
  const std::vector<curves::Timing::Moment> moments = timing.MomentsOf(0);
  // `flux` is the one that MeasureStar gives, unless the observer has chosen the aperture.
  const auto whole = std::min<std::ptrdiff_t>(
      std::ranges::lower_bound(curves::kRadii, photometry::kFluxRadius) - curves::kRadii.begin(),
      photometry.apertures - 1);
  v1::GetLightCurveResponse message;
  for (std::size_t k = 0; k < curve.points.size(); ++k) {
    const auto [relative, error, flags] = curve.points[k];
    if ((flags & curves::point_flag::kAbsent) != 0) continue;
    const ApertureSums& sums = photometry.frames[k].sums->front();
    v1::LightCurvePoint& point = *message.add_points();
    point.set_frame_id(photometry.frames[k].id);
    point.set_flux(sums.flux[whole]), point.set_flags(flags);
    point.set_x(sums.x), point.set_y(sums.y);
    if (std::isfinite(error) && !curve.comparisons.empty())
      point.set_relative(relative), point.set_error(error);
    if (std::isfinite(moments[k].bjd_tdb)) point.set_bjd_tdb(moments[k].bjd_tdb);
    if (std::isfinite(moments[k].airmass)) point.set_airmass(moments[k].airmass);
    if (std::isfinite(sums.width)) point.set_fwhm(sums.width);
  }
  for (const curves::Comparison& comparison : curve.comparisons) {
    v1::StackPosition& position = *message.add_comparisons();
    position.set_x(photometry.stars[comparison.star].position.x);
    position.set_y(photometry.stars[comparison.star].position.y);
  }
  if (std::isfinite(curve.radius)) message.set_aperture(curve.radius);
  if (std::isfinite(curve.scatter)) message.set_scatter(curve.scatter);
  for (const auto& warnings : {maker.Warnings(), timing.Warnings()}) {
    for (const std::string& warning : warnings) message.add_warnings(warning);
  }
  return message;
}

}  // namespace

class CurveTracks::Track {
 public:
  explicit Track(curves::Request request) : tracker_(std::move(request)) {}

  const curves::Request& request() const { return tracker_.request(); }

  absl::Status Read(const std::shared_ptr<ObservationHost>& host, int first,
                    v1::GetLightCurveResponse& response) {
    constexpr int kMostPoints = 2000;
    if (next_.valid() && next_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      const auto revision = std::exchange(revision_, std::nullopt);  // so that a failure is tried again
      NIGHTJAR_ASSIGN_OR_RETURN(curve_, next_.get());
      curve_.set_edition(NextEdition()), revision_ = revision;
    }
    const ObservationView view = host->View();
    if (!next_.valid() && revision_ != view.revision)
      revision_ = view.revision, Renew(host, curves::SkyOf(host->notes(), view.live));

    response = curve_;
    auto& points = *response.mutable_points();
    points.DeleteSubrange(0, std::min(first, points.size()));
    response.set_complete(!next_.valid() && points.size() <= kMostPoints);
    if (points.size() > kMostPoints) points.DeleteSubrange(kMostPoints, points.size() - kMostPoints);
    return absl::OkStatus();
  }

 private:
  using Outcome = absl::StatusOr<v1::GetLightCurveResponse>;

  // It starts from the clock, so that a restarted daemon does not repeat one.
  static unsigned NextEdition() {
    static std::atomic<unsigned> editions = static_cast<unsigned>(absl::ToUnixMillis(absl::Now()));
    return ++editions;
  }

  void Renew(const std::shared_ptr<ObservationHost>& host, const std::optional<Wcs>& wcs) {
    std::packaged_task<Outcome(const std::stop_token&)> task(
        [this, host, wcs](const std::stop_token& stop) -> Outcome {
          NIGHTJAR_RETURN_IF_ERROR(host->RunJob([&](Engine& engine) { return engine.TrackStars(tracker_); },
                                                [&] { return stop.stop_requested(); }));
          return DescribeCurve(tracker_.photometry(), wcs);
        });
    next_ = task.get_future();
    thread_ = std::jthread(std::move(task));
  }

  curves::Tracker tracker_;  // the thread's, but for its request
  v1::GetLightCurveResponse curve_;
  std::optional<std::uint64_t> revision_;  // of the observation, when the latest renewal began
  std::future<Outcome> next_;
  std::jthread thread_;  // last, so that it ends first
};

CurveTracks::CurveTracks() = default;
CurveTracks::~CurveTracks() = default;

absl::Status CurveTracks::Read(const std::shared_ptr<ObservationHost>& host,
                               const v1::GetLightCurveRequest& request, v1::GetLightCurveResponse& response) {
  constexpr std::size_t kMostCurves = 16;
  NIGHTJAR_ASSIGN_OR_RETURN(curves::Request wanted, CurveRequestOf(*host, request));
  host->NoteWatched();
  const ObservationView view = host->View();
  if (!IsMeasurable(view)) {
    response.add_warnings("the stack is being rebuilt, and the curve will follow");
    return absl::OkStatus();
  }
  if (view.live.frames == 0) return absl::FailedPreconditionError("there is no live stack yet");
  const auto known =
      std::ranges::find_if(tracks_, [&](const auto& track) { return wanted.IsLike(track->request()); });
  if (known != tracks_.end()) {
    std::rotate(known, known + 1, tracks_.end());
  } else {
    tracks_.push_back(std::make_unique<Track>(std::move(wanted)));
    if (tracks_.size() > kMostCurves) tracks_.erase(tracks_.begin());
  }
  return tracks_.back()->Read(host, static_cast<int>(std::min<std::uint32_t>(request.first_point(), INT_MAX)),
                              response);
}

}  // namespace nightjar::insight
