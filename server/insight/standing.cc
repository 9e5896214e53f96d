#include "server/insight/standing.h"

namespace nightjar::insight {

bool AwaitsRebuild(const ObservationView& view, const Yields& yields, const TrackRecord* track) {
  if (IsMeasurable(view)) return false;
  // An open observation's frames get their new results only with the new stack.
  if (view.rebuilding && view.state != ObservationState::kFinished) return true;
  return !track || track->lineup != yields.lineup();
}

photometry::Forecast Qualified(photometry::Forecast forecast, const ObservationView& view,
                               bool awaits_rebuild) {
  using enum photometry::Outlook;
  if (awaits_rebuild) return {.message = "The stack is being rebuilt, and this figure will follow."};
  if (view.state != ObservationState::kFinished || forecast.outlook == kReached ||
      forecast.outlook == kWaiting)
    return forecast;
  return {.outlook = kStalled, .message = "The observation was finished short of the goal."};
}

}  // namespace nightjar::insight
