// The rules by which candidates keep their ids.
#include "pipeline/imaging/alert_ledger.h"

#include <gtest/gtest.h>

namespace nightjar {
namespace {

constexpr double kLedgerFwhm = 3;

Finding PeakAt(double x, double y, double flux = 100, std::string_view weed = "") {
  return {{.position = {x, y}, .flux = flux, .flux_error = 2}, weed};
}

// One comparison of a stack of so many frames, in which whatever is unmatched is withdrawn.
Alerts AfterPeaks(Alerts alerts, int frames, std::vector<Finding> stack,
                  const std::vector<Finding>& frame = {}) {
  alerts.frames = frames;
  AlertLedger ledger(std::move(alerts), kLedgerFwhm);
  ledger.WeedRemnants(stack, frame);
  ledger.TakeFromStack(stack);
  ledger.TakeFromFrame(frame, stack);
  ledger.TakeWeeds(stack);
  for (Alert* alert : ledger.Unmatched()) Withdraw(*alert, "gone");
  return std::move(ledger).Close();
}

TEST(AlertLedger, AnIdFollowsItsPlaceAndSignAndIsNeverGivenAgain) {
  Alerts alerts = AfterPeaks({}, 1, {PeakAt(10, 10), PeakAt(50, 10), PeakAt(90, 10)});
  alerts =
      AfterPeaks(alerts, 2, {PeakAt(90.4, 10, 120), PeakAt(10, 10, -100), PeakAt(50, 10, 100, "dipole")});
  ASSERT_EQ(alerts.candidates.size(), 4);
  EXPECT_EQ(alerts.candidates[0].reason, "gone");
  EXPECT_EQ(alerts.candidates[1].reason, "it is weeded out: dipole");
  EXPECT_TRUE(alerts.candidates[2].stands());
  EXPECT_EQ(alerts.candidates[2].measured.flux, 120);
  EXPECT_EQ(alerts.candidates[3].id, 4);
  EXPECT_EQ(alerts.candidates[3].first_stacked, 2);

  std::vector back = {PeakAt(10.5, 10), PeakAt(10, 11)};
  AlertLedger(alerts, kLedgerFwhm).TakeFromStack(back);
  EXPECT_EQ(back[0].id, 1);
  EXPECT_EQ(back[1].id, 5);
}

TEST(AlertLedger, ASecondFrameConfirmsWhatTheStackLacksAndSaysIfItMoved) {
  const std::vector first = {PeakAt(10, 10), PeakAt(50, 10)};
  Alerts alerts = AfterPeaks({}, 5, {}, first);
  alerts = AfterPeaks(alerts, 5, {}, first);  // a refinement brings no second frame
  EXPECT_EQ(alerts.candidates.at(0).state, Alert::State::kUnconfirmed);
  alerts = AfterPeaks(alerts, 6, {PeakAt(12, 11, 5), PeakAt(52, 10, 9, "rough")},
                      {PeakAt(10.2, 10), PeakAt(55, 10)});
  ASSERT_EQ(alerts.candidates.size(), 2);
  EXPECT_EQ(alerts.candidates[0].state, Alert::State::kConfirmed);
  EXPECT_EQ(alerts.candidates[1].state, Alert::State::kMoving);
  EXPECT_TRUE(IsOnlyInFrames(alerts.candidates[0]));

  alerts = AfterPeaks(alerts, 12, {PeakAt(10, 10, 80)}, {PeakAt(10, 10)});
  EXPECT_EQ(alerts.candidates.size(), 2);
  EXPECT_EQ(alerts.candidates[0].reason, "");
}

TEST(AlertLedger, AMoverIsKnownAnywhereAlongItsPath) {
  const Alerts alerts = AfterPeaks({}, 5, {}, {PeakAt(80, 10), PeakAt(80, 70)});
  std::vector finished = {PeakAt(50, 40)};
  finished[0].path = {40, 40};
  AlertLedger(alerts, kLedgerFwhm).Identify(finished);
  EXPECT_EQ(finished[0].id, 2);
}

TEST(AlertLedger, PastItsLimitItSaysSoAndForgetsOnlyWithdrawnOnes) {
  std::vector<Finding> many;
  for (std::size_t k = 0; k < AlertLedger::kMostAlerts + 7; ++k) many.push_back(PeakAt(20.0 * k, 0));
  Alerts alerts = AfterPeaks({}, 1, many);
  EXPECT_EQ(alerts.candidates.size(), AlertLedger::kMostAlerts);
  EXPECT_NE(alerts.warnings.at(0).find("7 weakest"), std::string::npos);

  alerts = AfterPeaks(AfterPeaks(alerts, 2, {many[0]}), 3, {many[0], PeakAt(0, 500)});
  EXPECT_EQ(alerts.candidates.size(), AlertLedger::kMostAlerts);
  EXPECT_EQ(alerts.candidates[0].id, 1);
  EXPECT_EQ(alerts.candidates[1].id, 3);
  EXPECT_EQ(alerts.candidates.back().id, AlertLedger::kMostAlerts + 1);
}

}  // namespace
}  // namespace nightjar
