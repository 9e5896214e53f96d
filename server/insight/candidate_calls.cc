// The calls about what differs from a template.
#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/engine/search.h"
#include "pipeline/photometry/marks.h"
#include "server/insight/insight.h"
#include "server/rpc/candidate_list.h"

namespace nightjar::insight {
namespace {

absl::Status CheckSubject(const ObservationHost& host, const v1::InspectCandidateRequest& request) {
  const std::shared_ptr<const Alerts> alerts = host.AwaitAlerts();
  if (!alerts) return absl::NotFoundError(fmt::format("observation {} has no template", host.id()));
  if (request.has_target()) {
    const bool measured = std::ranges::count(alerts->targets, request.target(), &ForcedFlux::name) > 0;
    if (measured || host.notes().contains(photometry::KeyOfMark(request.target()))) return absl::OkStatus();
    return absl::NotFoundError(fmt::format("observation {} has no such target", host.id()));
  }
  if (std::ranges::count(alerts->candidates, static_cast<int>(request.id()), &Alert::id) > 0)
    return absl::OkStatus();
  return absl::NotFoundError(fmt::format("observation {} has no candidate {}", host.id(), request.id()));
}

void PutCutouts(const Search::Cutouts& cut, v1::Cutouts& message) {
  message.set_x(cut.region.x), message.set_y(cut.region.y), message.set_side(cut.region.width);
  message.mutable_science()->Add(cut.science.pixels().begin(), cut.science.pixels().end());
  message.mutable_reference()->Add(cut.reference.pixels().begin(), cut.reference.pixels().end());
  message.mutable_difference()->Add(cut.difference.pixels().begin(), cut.difference.pixels().end());
}

void PutCurve(std::span<const Search::CurvePoint> curve, v1::InspectCandidateResponse& response) {
  constexpr std::size_t kMostPoints = 2000;
  for (const Search::CurvePoint& point : curve.last(std::min(curve.size(), kMostPoints))) {
    v1::DifferencePoint& added = *response.add_curve();
    added.set_frame_id(point.frame_id);
    if (std::isfinite(point.mjd)) added.set_mjd(point.mjd);
    added.set_flux(point.flux), added.set_flux_error(point.flux_error);
  }
}

}  // namespace

absl::Status Insight::ListCandidates(const v1::ListCandidatesRequest& request,
                                     v1::ListCandidatesResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, observatory_.Find(request.observation_id()));
  const std::shared_ptr<const Alerts> alerts = host->AwaitAlerts();
  // A finished observation's candidates are final, but its targets are measured on the live stack.
  if (host->View().state != ObservationState::kFinished ||
      (alerts && !photometry::MarksIn(host->notes()).empty()))
    host->NoteWatched();
  *response.mutable_list() = CandidateListOf(host->id(), alerts ? *alerts : Alerts(), nullptr);
  return absl::OkStatus();
}

absl::Status Insight::InspectCandidate(const v1::InspectCandidateRequest& request,
                                       v1::InspectCandidateResponse& response) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, observatory_.Find(request.observation_id()));
  NIGHTJAR_RETURN_IF_ERROR(CheckSubject(*host, request));
  host->NoteWatched();
  const Search::Subject subject =
      request.has_target() ? Search::Subject(request.target()) : static_cast<int>(request.id());
  return host->Run([&](Engine& engine) {
    Search* search = engine.search();
    if (!search || !search->alerts()) return absl::OkStatus();
    response.set_complete(!search->due() && engine.refinement() != Engine::Refinement::kDue);
    PutCurve(search->CurveOf(subject), response);
    if (const auto cutouts = search->CutoutsOf(subject)) PutCutouts(*cutouts, *response.mutable_cutouts());
    return absl::OkStatus();
  });
}

}  // namespace nightjar::insight
