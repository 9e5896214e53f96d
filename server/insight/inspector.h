// The questions that can be asked of one observation. Any thread but a worker may ask.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pipeline/photometry/inspection.h"
#include "server/insight/curve_track.h"
#include "server/insight/notes.h"
#include "server/insight/spectrum_inspector.h"
#include "server/insight/target_track.h"

namespace nightjar::insight {

struct TargetReport {
  Mark mark;
  std::optional<Point> position;
  std::optional<SkyPosition> sky;
  std::vector<photometry::GrowthPoint> growth;
  bool growth_complete = true;
  photometry::Forecast forecast;
  bool rebuilding = false;  // see AwaitsRebuild
};

struct StarReport : photometry::InspectedStar {
  std::optional<SkyPosition> sky;
  double magnitude = NAN, magnitude_error = NAN;
  double pixel_scale = NAN;  // arcseconds
};

class Inspector {
 public:
  explicit Inspector(std::shared_ptr<ObservationHost> host) : host_(std::move(host)), spectra_(*host_) {}

  ObservationHost& host() const { return *host_; }
  SpectrumInspector& spectra() { return spectra_; }

  absl::Status MarkTarget(const Mark& mark);
  // InvalidArgument unless a star of that name is marked.
  absl::Status ChangeGoal(const std::string& name, double goal);
  // Calls `mark` with `stem` and the lowest number that no target has, for one caller at a time.
  absl::Status WithFreeName(const std::string& stem, const std::function<absl::Status(std::string)>& mark);
  absl::StatusOr<std::vector<TargetReport>> Targets();
  // Measures the targets when the stack is clearly deeper or has been made anew, whether or not anybody asks.
  void KeepUp();

  absl::StatusOr<StarReport> MeasureStar(Point near, double reach) const;
  absl::Status GetLightCurve(const v1::GetLightCurveRequest& request, v1::GetLightCurveResponse& response);
  absl::Status IdentifyStar(Point star, std::optional<double> magnitude, std::optional<SkyPosition> position);
  absl::Status ForgetStars();

 private:
  // Needs the mutex. `changed` is set when the target's track has.
  absl::StatusOr<TargetReport> Follow(const Mark& mark, const ObservationView& view,
                                      const std::optional<Wcs>& wcs, std::uint64_t asked_at, bool& changed);

  const std::shared_ptr<ObservationHost> host_;
  SpectrumInspector spectra_;

  std::mutex naming_;  // taken before `mutex_`
  std::mutex mutex_;   // held while waiting for the worker, which never takes it
  Yields yields_;
  int frames_measured_ = 0;
  std::uint64_t generation_measured_ = 0;
  std::map<std::string, TargetTrack> targets_;
  CurveTracks curves_;
};

}  // namespace nightjar::insight
