#include "client/cli/daemons/search_flags.h"

#include "pipeline/fits/text.h"
#include "pipeline/frame/night.h"

namespace nightjar::cli {

std::vector<Option> SearchFlags::Options(const std::string& night_help) {
  return {{"--night", "DATE",
           night_help + " Give the date of its evening, or 'last' for the latest that has any.", &night},
          {"--target", "NAME", "Only this target's, whatever its case, blanks and underscores.", &target},
          {"--state", "", "Only those in this state.", &state, {"open", "finishing", "finished"}},
          {"--workspace", "NAME", "Only this workspace's.", &workspace}};
}

absl::StatusOr<v1::ListObservationsRequest> SearchFlags::Request(const Daemons& daemons) const {
  v1::ListObservationsRequest request;
  request.set_target(target);
  if (!workspace.empty()) request.set_workspace(workspace);
  if (v1::ObservationState wanted{};
      v1::ObservationState_Parse("OBSERVATION_STATE_" + UpperCase(state), &wanted))
    request.set_state(wanted);
  if (night != kLastNight) {
    if (!night.empty()) NIGHTJAR_RETURN_IF_ERROR(Usage(About("--night", CheckNight(night))));
    request.set_night(night);
    return request;
  }
  v1::ListObservationsRequest any_night = request;
  any_night.set_newest_first(true);  // which a daemon without nights fails
  NIGHTJAR_ASSIGN_OR_RETURN(const Listing<v1::Observation> all, ListObservations(daemons, any_night));
  if (all.found.empty()) return absl::NotFoundError("no observation of any night matches");
  request.set_night(LastNightOf(all.found));
  return request;
}

}  // namespace nightjar::cli
