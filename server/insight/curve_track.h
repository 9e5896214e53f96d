// The light curve of one star, extended as frames come.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "pipeline/photometry/light_curve.h"
#include "server/insight/stack_access.h"

namespace nightjar::insight {

struct LightCurve {
  struct Entry {
    std::string frame_id;
    photometry::RelativeFlux flux;
  };
  std::vector<Entry> points;
  std::vector<photometry::ComparisonStar> comparisons;
  bool complete = false;
  unsigned edition = 0;
};

// Not thread-safe.
class CurveTrack {
 public:
  // Chooses the comparison stars in the live stack. Waits for the worker.
  static absl::StatusOr<std::unique_ptr<CurveTrack>> Begin(ObservationHost& host, Point star, double fwhm);

  // Gives the points from number `first` that are ready, and asks for those of any new frames.
  absl::StatusOr<LightCurve> Read(const std::shared_ptr<ObservationHost>& host, std::size_t frames,
                                  std::size_t first);

  Point position() const { return stars_.star.position; }

 private:
  void Add(const FrameResult& frame, const FrameCutter& cut);

  photometry::CurveStars stars_;
  double fwhm_ = 0;
  unsigned edition_ = 0;
  std::size_t next_frame_ = 0;
  std::set<std::string> visited_;  // the worker's alone

  std::mutex mutex_;  // shares `points_` with the worker
  std::vector<LightCurve::Entry> points_;
  std::unique_ptr<BackgroundVisit> visit_;  // last, so that it ends first
};

}  // namespace nightjar::insight
