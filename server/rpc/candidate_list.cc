#include "server/rpc/candidate_list.h"

#include <algorithm>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

v1::DifferenceFlux FluxMessage(const DifferenceFlux& measured) {
  v1::DifferenceFlux message;
  message.mutable_position()->set_x(measured.position.x);
  message.mutable_position()->set_y(measured.position.y);
  message.mutable_sky()->set_ra(measured.sky.ra);
  message.mutable_sky()->set_dec(measured.sky.dec);
  message.set_flux(measured.flux);
  message.set_flux_error(measured.flux_error);
  message.set_snr(measured.snr);
  if (std::isfinite(measured.magnitude)) message.set_magnitude(measured.magnitude);
  return message;
}

v1::Candidate CandidateMessage(const Alert& alert) {
  v1::Candidate message;
  message.set_id(alert.id);
  // The two enums are in the same order.
  message.set_state(
      static_cast<v1::CandidateState>(v1::CANDIDATE_STATE_UNCONFIRMED + static_cast<int>(alert.state)));
  *message.mutable_measured() = FluxMessage(alert.measured);
  message.set_reason(alert.reason);
  message.set_first_stacked(alert.first_stacked);
  return message;
}

v1::ForcedFlux ForcedMessage(const ForcedFlux& target) {
  v1::ForcedFlux message;
  message.set_name(ToUtf8(target.name));
  if (std::isnan(target.measured.flux)) return message;
  *message.mutable_measured() = FluxMessage(target.measured);
  message.set_detected(std::isnan(target.limit));
  if (std::isfinite(target.limit)) message.set_limit(target.limit);
  if (std::isfinite(target.limit_magnitude)) message.set_limit_magnitude(target.limit_magnitude);
  return message;
}

bool WasTold(const Alert& alert, const Alerts& told) {
  const auto before = std::ranges::lower_bound(told.candidates, alert.id, {}, &Alert::id);
  if (before == told.candidates.end() || before->id != alert.id) return false;
  const DifferenceFlux &then = before->measured, &now = alert.measured;
  return before->state == alert.state && then.flux == now.flux && then.snr == now.snr &&
         then.sky.ra == now.sky.ra && (then.magnitude == now.magnitude || std::isnan(now.magnitude));
}

}  // namespace

v1::CandidateList CandidateListOf(const std::string& observation_id, const Alerts& alerts,
                                  const Alerts* told) {
  v1::CandidateList list;
  list.set_observation_id(observation_id);
  list.set_template_name(ToUtf8(alerts.template_name));
  list.set_stacked_frames(alerts.frames);
  for (const Alert& alert : alerts.candidates) {
    if (!told || !WasTold(alert, *told)) *list.add_candidates() = CandidateMessage(alert);
  }
  for (const ForcedFlux& target : alerts.targets) *list.add_targets() = ForcedMessage(target);
  for (const std::string& warning : alerts.warnings) list.add_warnings(ToUtf8(warning));
  return list;
}

}  // namespace nightjar
