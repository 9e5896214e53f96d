// The growth of one target: measured in the live stack as it deepens, and, for the frames from before the
// marking, in a small stack of their own.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/photometry/past_growth.h"
#include "server/insight/stack_access.h"
#include "server/insight/yields.h"

namespace nightjar::insight {

// Not thread-safe.
class TargetTrack {
 public:
  explicit TargetTrack(Point place);
  ~TargetTrack();

  // Measures the target if the stack changed between its last measurement and `revision`. Waits for the
  // worker.
  absl::Status Update(const std::shared_ptr<ObservationHost>& host, const ObservationView& view,
                      const Yields& yields, std::uint64_t revision);

  Point place() const { return place_; }
  // Ends with the present. Empty while the stack has no data at the target.
  const std::vector<photometry::GrowthPoint>& growth() const { return growth_; }
  bool complete() const { return past_ == nullptr; }

 private:
  class Past;
  void Record(const photometry::GrowthPoint& point);

  Point place_;
  std::uint64_t revision_ = 0;  // the observation's, at the last measurement
  unsigned edition_ = 0;
  std::vector<photometry::GrowthPoint> growth_;
  std::unique_ptr<Past> past_;
};

}  // namespace nightjar::insight
