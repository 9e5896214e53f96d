// Carries an observation's candidates, and their ids, from one comparison with the template to the next.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/results/alerts.h"

namespace nightjar {

// A peak of one comparison.
struct Finding {
  DifferenceFlux measured;
  std::string_view weed;  // the rule that it breaks; empty for none
  int id = 0;             // 0 while it has none
  Point path;             // how far a moving one goes during the observation, where that is known
};

// Outlier rejection keeps a source that appears during an observation out of the stack.
inline constexpr std::string_view kOnlyInFrames =
    "the stack has little of it, so it is measured in single frames";

// One revision of the alerts. Each is matched at most once, so give the likeliest findings first.
class AlertLedger {
 public:
  static constexpr std::size_t kMostAlerts = 5000;

  // `fwhm` is that of a star in the difference, in the pixels of the positions.
  AlertLedger(Alerts alerts, double fwhm);

  // Weeds out what rejection has left in the stack of a source that single frames show far brighter.
  void WeedRemnants(std::span<Finding> of_stack, std::span<const Finding> of_frame) const;
  // Gives each finding the id of the nearest alert of its sign, if one is near enough.
  void Identify(std::span<Finding> findings);
  // The stack's findings get ids, but for the weeds. A new one is unconfirmed, and the others keep their
  // states for whoever judges them by the frames.
  void TakeFromStack(std::span<Finding> findings);
  // Then those of the latest frame alone, unless the stack has them. A second frame confirms one.
  void TakeFromFrame(std::span<const Finding> findings, std::span<const Finding> of_stack);
  // Withdraws the unmatched alerts that lie at the stack's weeds.
  void TakeWeeds(std::span<const Finding> of_stack);
  // The alerts that stand, and that nothing has matched. The pointers last until the next of the calls above.
  std::vector<Alert*> Unmatched();

  Alerts& alerts() { return alerts_; }
  // Forgets the oldest withdrawn ones beyond the limit.
  Alerts Close() &&;

 private:
  Alert* Nearest(const Finding& finding);
  Alert& Open(const DifferenceFlux& measured);

  Alerts alerts_;
  const double fwhm_;
  std::vector<std::pair<double, std::size_t>> by_x_;  // of the alerts that there were at first
  std::vector<bool> matched_;
  std::size_t standing_ = 0;
};

// Null for none.
Alert* AlertWithId(Alerts& alerts, int id);
std::string WeedInWords(std::string_view weed);
void Withdraw(Alert& alert, std::string reason);
inline bool IsOnlyInFrames(const Alert& alert) {
  return alert.stands() && alert.reason == kOnlyInFrames;
}

}  // namespace nightjar
