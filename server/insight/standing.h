// How far a target's figures can be relied on, whether it is a star or a range of a spectrum.
#pragma once

#include "pipeline/photometry/forecast.h"
#include "server/insight/yields.h"

namespace nightjar::insight {

// Whether the device has the live stack with the frames that it should have.
inline bool IsMeasurable(const ObservationView& view) {
  return !view.partial && !view.rebuilding;
}

// Whether a target's figures must wait for the live stack to be rebuilt. `track` is its last measurement, or
// null. One that was made with the right frames stands while the stack is off the device.
bool AwaitsRebuild(const ObservationView& view, const Yields& yields, const TrackRecord* track);

// `forecast` holds for an open observation whose figures are up to date. This gives the one to be told.
photometry::Forecast Qualified(photometry::Forecast forecast, const ObservationView& view,
                               bool awaits_rebuild);

}  // namespace nightjar::insight
