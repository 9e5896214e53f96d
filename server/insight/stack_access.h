// Getting pixels of the live stack and of earlier frames from an observation's worker.
#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "pipeline/photometry/forecast.h"
#include "pipeline/photometry/inspection.h"
#include "server/observations/observation_host.h"

namespace nightjar::insight {

// The size of an output pixel, in input pixels.
double OutputScale(const ObservationHost& host);

// The stack's FWHM in its own pixels, or a usual one while it has no stars.
double SeeingOf(const ObservationHost& host, const ObservationView& view);

photometry::FrameYield YieldOf(const FrameResult& result, std::optional<double> exposure,
                               double output_scale);

// Its calls wait for the worker. FailedPrecondition while the live stack has no pixels.
photometry::LayerCutter CutterOf(ObservationHost& host);

// Shows a visitor the stacked frames, on the worker and in its idle time, while the owner goes on. The
// destructor gives the visit up and waits for the present frame, so the visitor must take no lock that the
// owner holds then.
class BackgroundVisit {
 public:
  BackgroundVisit(std::shared_ptr<ObservationHost> host, std::size_t first, FrameVisitor visitor);

  bool done() const { return done_; }
  // Once it is done: how it ended, and the number of the first frame that it may have missed.
  const absl::Status& status() const { return status_; }
  std::size_t next() const { return next_; }

 private:
  absl::Status status_;
  std::size_t next_;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace nightjar::insight
