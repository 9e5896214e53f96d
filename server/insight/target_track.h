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
  // `earlier` is what was last measured of a target of that name, or null.
  explicit TargetTrack(const TrackRecord* earlier);
  ~TargetTrack();

  // Measures the target at `place` if that has changed, or if the stack did between its last measurement and
  // `revision`. Says whether record() has changed. Waits for the worker.
  absl::StatusOr<bool> Update(const std::shared_ptr<ObservationHost>& host, const ObservationView& view,
                              const Yields& yields, Point place, std::uint64_t revision);

  // Null while nothing that was measured still holds.
  const TrackRecord* record() const { return record_ ? &*record_ : nullptr; }
  // Where the aperture lies for a target at `place`.
  Point Centre(Point place) const;

 private:
  class Past;
  bool TakePast();
  void Append(const photometry::GrowthPoint& point);

  std::optional<TrackRecord> record_;
  std::uint64_t revision_ = 0;  // the observation's, at the last measurement
  std::unique_ptr<Past> past_;
};

}  // namespace nightjar::insight
