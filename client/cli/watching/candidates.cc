#include "client/cli/watching/candidates.h"

#include <fmt/core.h>

#include "client/cli/output/console.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"

namespace nightjar::cli {
namespace {

std::string FluxInWords(const v1::DifferenceFlux& measured) {
  return fmt::format("{:+.4g} +- {:.2g} ADU/s{}, {:.1f} sigma", measured.flux(), measured.flux_error(),
                     measured.has_magnitude() ? fmt::format(", magnitude {:.2f}", measured.magnitude()) : "",
                     std::abs(measured.snr()));
}

std::string CandidateStateInWords(const v1::Candidate& candidate) {
  return ShortName(v1::CandidateState_descriptor()->FindValueByNumber(candidate.state()));
}

std::string CandidateInWords(const v1::Candidate& candidate) {
  const v1::DifferenceFlux& measured = candidate.measured();
  const bool withdrawn = candidate.state() == v1::CANDIDATE_STATE_WITHDRAWN;
  return fmt::format("{} at RA {:.6f}, Dec {:+.6f} is {}: {}", candidate.id(), measured.sky().ra(),
                     measured.sky().dec(), CandidateStateInWords(candidate),
                     withdrawn ? candidate.reason() : FluxInWords(measured));
}

std::string ForcedInWords(const v1::ForcedFlux& target) {
  if (!target.has_measured()) return target.name() + ": there is no difference at its place";
  const std::string flux = fmt::format("{}: {}", target.name(), FluxInWords(target.measured()));
  if (target.detected()) return flux;
  return target.has_limit_magnitude()
             ? fmt::format("{}; fainter than magnitude {:.2f}", flux, target.limit_magnitude())
             : fmt::format("{}; below {:.3g} ADU/s", flux, target.limit());
}

}  // namespace

bool CandidatePrinter::IsNews(const v1::CandidateList& list, const std::string& subject,
                              const std::string& told) {
  return std::exchange(printed_[{list.observation_id(), subject}], told) != told;
}

void CandidatePrinter::Show(const v1::CandidateList& list) {
  const std::vector<std::pair<std::string, std::string>> source = {{"observation_id", list.observation_id()},
                                                                   {"template_name", list.template_name()}};
  for (const std::string& warning : list.warnings()) PrintWarningOnce(warning, list.observation_id());
  for (const v1::Candidate& candidate : list.candidates()) {
    const std::string told =
        json_ ? JsonEvent("candidate", {&candidate}, source) : CandidateStateInWords(candidate);
    if (!IsNews(list, std::to_string(candidate.id()), told)) continue;
    json_ ? PrintLine(told) : PrintRow("candidate", CandidateInWords(candidate));
  }
  for (const v1::ForcedFlux& target : list.targets()) {
    const std::string told = json_ ? JsonEvent("forced_flux", {&target}, source) : ForcedInWords(target);
    if (IsNews(list, "target " + target.name(), told)) json_ ? PrintLine(told) : PrintRow("forced", told);
  }
}

}  // namespace nightjar::cli
