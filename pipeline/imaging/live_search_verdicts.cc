// What becomes of the search's findings.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/imaging_engine.h"
#include "pipeline/imaging/live_search.h"
#include "pipeline/photometry/field_calibration.h"
#include "pipeline/photometry/inspection.h"

namespace nightjar {
namespace {

// Sigmas below the recipe's threshold. The first keeps a candidate at the threshold from coming and going
// with the noise. The second is for a frame at a place that is known, where one trial is made and not
// millions.
constexpr double kHysteresis = 1, kKnownPlace = 2;

std::vector<Finding> FindingsOf(std::span<const difference::Candidate> peaks, const StackSummary& stack,
                                const difference::SkyGrid& grid) {
  std::vector<Finding> findings;
  for (const difference::Candidate& peak : peaks)
    findings.push_back({DifferenceFluxOf(peak.position, peak.flux, stack, grid), NameOf(peak.weed)});
  return findings;
}

std::vector<Finding> FindingsOf(const Changes& changes, const Finished& stack) {
  const Product& product = stack.products.front();
  std::vector<Finding> findings =
      FindingsOf(changes.candidates, stack.summary, {*product.wcs, product.distortion});
  const double hours = 24 * (product.NumberOf("MJD-END") - product.NumberOf("MJD-BEG"));
  Affine turn = stack.summary.to_observation;
  turn.dx = turn.dy = 0;
  for (std::size_t k = 0; k < findings.size(); ++k) {
    const Point motion = changes.candidates[k].motion;
    if (std::isfinite(hours * motion.x)) findings[k].path = turn({hours * motion.x, hours * motion.y});
  }
  return findings;
}

// Of one that is no weed.
void SetStateBy(const difference::Candidate& candidate, int stacked, Alert& alert) {
  const bool in_several = (candidate.frames > 0 ? candidate.frames : stacked) > 1;
  alert.state = candidate.moving ? Alert::State::kMoving
                : in_several     ? Alert::State::kConfirmed
                                 : Alert::State::kUnconfirmed;
  alert.reason = candidate.only_in_frames ? kOnlyInFrames : "";
}

// With the sign that makes it positive if it is like the alert. NaN where it is unknown.
double SignificanceFor(const Alert& alert, Flux flux) {
  return alert.measured.flux > 0 ? flux.snr() : -flux.snr();
}

// Then only the next frame can tell a new source from a cosmic ray.
bool IsStrongestInLast(const Alert& alert, std::span<const difference::Sighting> sightings) {
  return !sightings.empty() && std::isfinite(sightings.back().flux.snr()) &&
         std::ranges::none_of(sightings, [&](const difference::Sighting& other) {
           return SignificanceFor(alert, other.flux) > SignificanceFor(alert, sightings.back().flux);
         });
}

void AddIds(std::span<const Finding> findings, Product& product) {
  std::vector<std::int32_t> ids;
  for (const Finding& finding : findings) {
    if (finding.weed.empty()) ids.push_back(finding.id);
  }
  for (Extension& extension : product.extensions) {
    if (auto* table = std::get_if<TableExtension>(&extension); table && table->name == "CANDIDATES")
      table->columns.insert(table->columns.begin(), {"ID", "", ids});
  }
}

}  // namespace

DifferenceFlux DifferenceFluxOf(Point pixel, Flux flux, const StackSummary& stack,
                                const difference::SkyGrid& grid) {
  return {stack.to_observation({pixel.x + stack.bounds.x, pixel.y + stack.bounds.y}),
          grid.ToSky(pixel),
          flux.value,
          flux.error,
          flux.snr(),
          photometry::MagnitudeOf(std::abs(flux.value), stack.zero_point.magnitude)};
}

Alerts LiveSearch::Revised(const Comparison& comparison, const difference::Search& found) {
  const StackSummary& stack = comparison.summary;
  Alerts alerts = alerts_ ? *alerts_ : Alerts();
  alerts.template_name = comparison.template_name, alerts.frames = stack.frames;
  alerts.warnings = comparison.warnings;
  std::ranges::move(WarningsOf(comparison.subtraction, stack), std::back_inserter(alerts.warnings));
  std::ranges::copy(found.warnings, std::back_inserter(alerts.warnings));

  AlertLedger ledger(std::move(alerts), comparison.subtraction.match.fwhm());
  std::vector<Finding> findings = FindingsOf(found.candidates, stack, comparison.subtraction.science.grid);
  for (std::size_t k = 0; k < findings.size(); ++k) {
    if (IsGhost(found.candidates[k])) findings[k].weed = "the template has nothing there to fade";
  }
  // An older frame's findings would pass for a second sighting.
  std::span<const Finding> in_frame;
  if (searched_ && searched_->stacked == stack.frames) in_frame = searched_->findings;
  ledger.WeedRemnants(findings, in_frame);
  ledger.TakeFromStack(findings);
  in_stack_.clear();
  for (std::size_t k = 0; k < findings.size(); ++k) {
    if (findings[k].id == 0) continue;
    difference::Candidate& kept = in_stack_[findings[k].id] = found.candidates[k];
    kept.position = findings[k].measured.position, kept.cutouts = {};
  }
  ledger.TakeFromFrame(in_frame, findings);
  ledger.TakeWeeds(findings);
  std::vector<Alert*> unmatched = ledger.Unmatched();
  std::erase_if(unmatched, [](const Alert* alert) { return IsOnlyInFrames(*alert); });
  KeepOrWithdraw(comparison, unmatched);
  return std::move(ledger).Close();
}

void LiveSearch::KeepOrWithdraw(const Comparison& comparison, std::span<Alert* const> unmatched) {
  if (unmatched.empty()) return;
  std::vector<Point> pixels;
  for (const Alert* alert : unmatched) pixels.push_back(comparison.PixelOf(alert->measured.position));
  const std::vector<Flux> fluxes = MeasureAt(engine_.backend(), comparison.subtraction, pixels);
  for (std::size_t k = 0; k < unmatched.size(); ++k) {
    Alert& alert = *unmatched[k];
    const double significance = SignificanceFor(alert, fluxes[k]);
    if (significance >= engine_.recipe().candidate_sigma - kHysteresis) {
      alert.measured = comparison.FluxAt(pixels[k], fluxes[k]);
      in_stack_[alert.id] = {.position = alert.measured.position, .flux = fluxes[k]};
    } else {
      Withdraw(alert, std::isnan(significance) ? "the difference is now unknown there"
                                               : fmt::format("it has fallen to {:.1f} sigma", significance));
    }
  }
}

void LiveSearch::MeasureTargets(const Comparison& comparison, Alerts& alerts) const {
  alerts.targets.clear();
  std::vector<Point> pixels;
  for (const auto& [name, pixel] : MarkedPlaces(engine_.recipe(), compared_->notes, comparison.summary,
                                                comparison.subtraction.science.grid))
    alerts.targets.push_back({name}), pixels.push_back(pixel);
  if (pixels.empty()) return;
  std::vector<Flux> fluxes = MeasureAt(engine_.backend(), comparison.subtraction, pixels);
  for (std::size_t k = 0; k < pixels.size(); ++k) {
    if (std::isnan(fluxes[k].snr())) continue;
    // The stack would give a limit for a source that it has rejected.
    const Point place = comparison.FluxAt(pixels[k], fluxes[k]).position;
    const auto rejected = std::ranges::find_if(alerts.candidates, [&](const Alert& alert) {
      return IsOnlyInFrames(alert) && alert.state == Alert::State::kConfirmed &&
             Distance(alert.measured.position, place) < comparison.subtraction.match.fwhm();
    });
    if (rejected != alerts.candidates.end())
      fluxes[k] = {rejected->measured.flux, rejected->measured.flux_error};
    ForcedFlux& target = alerts.targets[k];
    target.measured = comparison.FluxAt(pixels[k], fluxes[k]);
    if (std::abs(fluxes[k].snr()) >= Flux::kDetected) continue;
    target.measured.magnitude = NAN, target.limit = fluxes[k].upper_limit();
    target.limit_magnitude = photometry::MagnitudeOf(target.limit, comparison.summary.zero_point.magnitude);
  }
}

void LiveSearch::Follow(const Alerts& alerts) {
  std::map<Subject, Point> places;
  for (const Alert& alert : alerts.candidates) {
    if (alert.stands() || in_stack_.contains(alert.id)) places[alert.id] = alert.measured.position;
  }
  for (const ForcedFlux& target : alerts.targets) {
    if (std::isfinite(target.measured.flux)) places[target.name] = target.measured.position;
  }
  log_.Follow(places, engine_.all_kept() ? engine_.frames().size() : 0);
}

void LiveSearch::JudgeStackCandidates(Alerts& alerts) const {
  for (auto [id, candidate] : in_stack_) {
    Alert* alert = AlertWithId(alerts, id);
    if (!alert || !log_.HasPast(id, engine_.frames())) continue;
    const std::vector<difference::Sighting> sightings = log_.Of(id, engine_.frames());
    JudgeByFrames(last_->subtraction.match, sightings, candidate);
    if (candidate.weed == difference::Weed::kNone) {
      SetStateBy(candidate, alerts.frames, *alert);
    } else if (candidate.weed == difference::Weed::kOneFrame && IsStrongestInLast(*alert, sightings)) {
      alert->state = Alert::State::kUnconfirmed, alert->reason.clear();
    } else {
      Withdraw(*alert, WeedInWords(NameOf(candidate.weed)));
    }
  }
}

void LiveSearch::JudgeFrameCandidate(Alert& alert) const {
  const double least = engine_.recipe().candidate_sigma - kKnownPlace;
  std::vector<difference::Sighting> sightings = log_.Of(alert.id, engine_.frames());
  std::erase_if(sightings, [](const difference::Sighting& one) { return std::isnan(one.flux.snr()); });
  const auto shows = [&](const difference::Sighting& one) {
    return SignificanceFor(alert, one.flux) >= least;
  };
  const auto hints = [&](const difference::Sighting& one) {
    return SignificanceFor(alert, one.flux) >= least / 2;
  };
  if (alert.state == Alert::State::kUnconfirmed && !sightings.empty()) {
    // A frame under cloud refutes nothing that it could not have shown.
    const bool deep_enough = std::abs(alert.measured.flux) > 2 * least * sightings.back().flux.error;
    const bool as_deep = sightings.back().flux.error < 1.5 * alert.measured.flux_error;
    if (!shows(sightings.back())) {
      if (deep_enough || as_deep) Withdraw(alert, "it is in one frame, and not in the next");
    } else if (std::ranges::count_if(sightings, shows) > 1) {
      alert.state = Alert::State::kConfirmed;
    }
  } else if (alert.state == Alert::State::kConfirmed && log_.HasPast(alert.id, engine_.frames()) &&
             engine_.all_kept() && std::ranges::none_of(sightings, hints)) {
    Withdraw(alert, "no frame of the stack shows it any more");
  }
}

void LiveSearch::Settle(const Changes& changes, Finished& finished) {
  // What is under way would overwrite the result.
  comparing_.reset(), looking_back_.reset(), compared_.reset();
  in_stack_.clear(), lacks_frames_ = false;
  Alerts alerts = alerts_ ? *alerts_ : Alerts();
  alerts.template_name = changes.template_name, alerts.frames = finished.summary.frames;
  alerts.warnings.clear();  // the stack has them
  AlertLedger ledger(std::move(alerts),
                     photometry::SeeingOf(finished.summary.fwhm, engine_.recipe().output_scale));
  std::vector<Finding> findings = FindingsOf(changes, finished);
  ledger.TakeFromStack(findings);
  for (std::size_t k = 0; k < findings.size(); ++k) {
    if (Alert* alert = AlertWithId(ledger.alerts(), findings[k].id))
      SetStateBy(changes.candidates[k], finished.summary.frames, *alert);
  }
  ledger.TakeWeeds(findings);
  for (Alert* alert : ledger.Unmatched()) Withdraw(*alert, "finishing does not find it");
  AddIds(findings, finished.products.front());
  alerts_ = std::make_shared<const Alerts>(std::move(ledger).Close());
}

void LiveSearch::WithdrawIfAllExcluded() {
  if (!MustWithdrawAll()) return;
  Clear();
  in_stack_.clear(), searched_.reset();
  Alerts alerts = *alerts_;
  alerts.frames = 0, alerts.targets.clear();
  for (Alert& alert : alerts.candidates) {
    if (alert.stands()) Withdraw(alert, "the stack has no frames");
  }
  alerts_ = std::make_shared<const Alerts>(std::move(alerts));
}

void LiveSearch::Label(const Changes& changes, Finished& live) const {
  std::vector<Finding> findings = FindingsOf(changes, live);
  AlertLedger(alerts_ ? *alerts_ : Alerts(),
              photometry::SeeingOf(live.summary.fwhm, engine_.recipe().output_scale))
      .Identify(findings);
  AddIds(findings, live.products.front());
}

}  // namespace nightjar
