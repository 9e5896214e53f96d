#include "pipeline/imaging/alert_ledger.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"

namespace nightjar {
namespace {

// In FWHM: how far an alert may be from where it was, if it may move, and otherwise.
constexpr double kReachOfMover = 3, kReachOfAlert = 1;

double FindingsApart(const DifferenceFlux& a, const DifferenceFlux& b) {
  return Distance(a.position, b.position);
}

// It may have been measured at either end.
double DistanceFromPath(Point place, const Finding& finding) {
  const Point path = finding.path,
              off{place.x - finding.measured.position.x, place.y - finding.measured.position.y};
  const double square = path.x * path.x + path.y * path.y;
  const double along = square > 0 ? std::clamp((off.x * path.x + off.y * path.y) / square, -1.0, 1.0) : 0;
  return std::hypot(off.x - along * path.x, off.y - along * path.y);
}

bool HaveOneSign(const DifferenceFlux& a, const DifferenceFlux& b) {
  return (a.flux > 0) == (b.flux > 0);
}

}  // namespace

Alert* AlertWithId(Alerts& alerts, int id) {
  const auto found = std::ranges::lower_bound(alerts.candidates, id, {}, &Alert::id);
  return found != alerts.candidates.end() && found->id == id ? &*found : nullptr;
}

std::string WeedInWords(std::string_view weed) {
  return fmt::format("it is weeded out: {}", weed);
}

void Withdraw(Alert& alert, std::string reason) {
  alert.state = Alert::State::kWithdrawn, alert.reason = std::move(reason);
}

AlertLedger::AlertLedger(Alerts alerts, double fwhm)
    : alerts_(std::move(alerts)), fwhm_(fwhm), matched_(alerts_.candidates.size()) {
  for (std::size_t k = 0; k < alerts_.candidates.size(); ++k)
    by_x_.emplace_back(alerts_.candidates[k].measured.position.x, k);
  std::ranges::sort(by_x_);
  standing_ = std::ranges::count_if(alerts_.candidates, &Alert::stands);
}

Alert* AlertLedger::Nearest(const Finding& finding) {
  const DifferenceFlux& measured = finding.measured;
  const double widest = kReachOfMover * fwhm_, window = widest + std::abs(finding.path.x);
  std::size_t nearest = matched_.size();
  double least = INFINITY;
  for (auto entry = std::ranges::lower_bound(by_x_, std::pair(measured.position.x - window, std::size_t{0}));
       entry != by_x_.end() && entry->first <= measured.position.x + window; ++entry) {
    const Alert& alert = alerts_.candidates[entry->second];
    const bool may_move = alert.state == Alert::State::kMoving || alert.state == Alert::State::kUnconfirmed;
    const double apart = may_move ? DistanceFromPath(alert.measured.position, finding)
                                  : FindingsApart(alert.measured, measured);
    if (!matched_[entry->second] && HaveOneSign(alert.measured, measured) && apart < least &&
        apart <= (may_move ? widest : kReachOfAlert * fwhm_))
      nearest = entry->second, least = apart;
  }
  if (nearest == matched_.size()) return nullptr;
  matched_[nearest] = true;
  return &alerts_.candidates[nearest];
}

Alert& AlertLedger::Open(const DifferenceFlux& measured) {
  ++standing_;
  return alerts_.candidates.emplace_back(
      Alert{.id = ++alerts_.last_id, .measured = measured, .first_stacked = alerts_.frames});
}

void AlertLedger::WeedRemnants(std::span<Finding> of_stack, std::span<const Finding> of_frame) const {
  std::vector<DifferenceFlux> whole;
  for (const Finding& finding : of_frame) whole.push_back(finding.measured);
  for (const Alert& alert : alerts_.candidates) {
    if (IsOnlyInFrames(alert)) whole.push_back(alert.measured);
  }
  for (Finding& finding : of_stack) {
    const DifferenceFlux& part = finding.measured;
    const auto outshines = [&](const DifferenceFlux& source) {
      // A source that is just above a frame's threshold is there because the noise raised it.
      const double least = std::abs(source.flux) - 3 * source.flux_error;
      return HaveOneSign(source, part) && std::abs(part.flux) < 0.6 * least &&
             FindingsApart(source, part) <= kReachOfMover * fwhm_;
    };
    if (finding.weed.empty() && std::ranges::any_of(whole, outshines))
      finding.weed = "remnant of a rejected source";
  }
}

void AlertLedger::Identify(std::span<Finding> findings) {
  for (Finding& finding : findings) {
    if (const Alert* alert = finding.weed.empty() ? Nearest(finding) : nullptr) finding.id = alert->id;
  }
}

void AlertLedger::TakeFromStack(std::span<Finding> findings) {
  Identify(findings);
  std::size_t without_id = 0;
  for (Finding& finding : findings) {
    if (Alert* alert = AlertWithId(alerts_, finding.id)) {
      alert->measured = finding.measured;
      if (alert->stands()) alert->reason.clear();
    } else if (finding.weed.empty() && standing_ < kMostAlerts) {
      finding.id = Open(finding.measured).id;
    } else if (finding.weed.empty()) {
      ++without_id;
    }
  }
  if (without_id > 0) {
    alerts_.warnings.push_back(
        fmt::format("the {} weakest candidates have no id, since an observation has at most {}", without_id,
                    kMostAlerts));
  }
}

void AlertLedger::TakeFromFrame(std::span<const Finding> findings, std::span<const Finding> of_stack) {
  for (const Finding& finding : findings) {
    const auto is_it = [&](const Finding& other) {
      return other.weed.empty() && HaveOneSign(other.measured, finding.measured) &&
             FindingsApart(other.measured, finding.measured) <= kReachOfMover * fwhm_;
    };
    if (!finding.weed.empty() || std::ranges::any_of(of_stack, is_it)) continue;
    Alert* alert = Nearest(finding);
    if (!alert && standing_ >= kMostAlerts) continue;
    if (!alert) alert = &Open(finding.measured);
    const bool moved = FindingsApart(alert->measured, finding.measured) > fwhm_ / 2;
    if (!alert->stands()) {
      alert->state = Alert::State::kUnconfirmed;
    } else if (alert->first_stacked < alerts_.frames && alert->state != Alert::State::kMoving) {
      alert->state = moved ? Alert::State::kMoving : Alert::State::kConfirmed;
    }
    alert->measured = finding.measured, alert->reason = kOnlyInFrames;
  }
}

void AlertLedger::TakeWeeds(std::span<const Finding> of_stack) {
  for (const Finding& finding : of_stack) {
    Alert* alert = finding.weed.empty() ? nullptr : Nearest(finding);
    if (!alert || !alert->stands()) continue;
    // What rejection leaves of a new source in the stack is no point source, and says nothing against it.
    if (IsOnlyInFrames(*alert)) {
      matched_[alert - alerts_.candidates.data()] = false;
    } else {
      Withdraw(*alert, WeedInWords(finding.weed));
    }
  }
}

std::vector<Alert*> AlertLedger::Unmatched() {
  std::vector<Alert*> unmatched;
  for (std::size_t k = 0; k < matched_.size(); ++k) {
    if (!matched_[k] && alerts_.candidates[k].stands()) unmatched.push_back(&alerts_.candidates[k]);
  }
  return unmatched;
}

Alerts AlertLedger::Close() && {
  std::size_t excess = alerts_.candidates.size() - std::min(alerts_.candidates.size(), kMostAlerts);
  std::vector<Alert> kept;
  for (Alert& alert : alerts_.candidates) {
    if (excess > 0 && !alert.stands()) {
      --excess;
    } else {
      kept.push_back(std::move(alert));
    }
  }
  alerts_.candidates = std::move(kept);
  return std::move(alerts_);
}

}  // namespace nightjar
