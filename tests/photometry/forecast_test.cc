#include "pipeline/photometry/forecast.h"

#include <gtest/gtest.h>

#include <vector>

#include "tests/photometry/field.h"

namespace nightjar::photometry {
namespace {

// Frames of 50 s, one a minute, of a source whose ratio in one clear frame is 3.
class Night {
 public:
  void Take(int count, double weight = 1, double fwhm = 3) {
    for (int i = 0; i < count; ++i) {
      frames.push_back({.start = 60.0 * static_cast<double>(frames.size()),
                        .exposure = 50,
                        .weight = weight,
                        .fwhm = fwhm});
      stack_.Add(frames.back());
      const double noise = std::sqrt(1 / stack_.weight + floor * floor);
      growth.push_back({stack_,
                        {.depth = stack_.weight,
                         .radius = 2.25,
                         .flux = flux,
                         .sky_noise = noise,
                         .noise = noise,
                         .noise_error = 0.015}});
    }
  }
  Forecast For(double goal) const { return Predict(growth, frames, goal); }

  double flux = 3, floor = 0;
  std::vector<FrameYield> frames;
  std::vector<GrowthPoint> growth;

 private:
  StackYield stack_;
};

TEST(Forecast, FollowsTheSquareRootLawOnTheClock) {
  Night night;
  night.Take(25);
  const Forecast forecast = night.For(30);
  EXPECT_EQ(forecast.outlook, Outlook::kGrowing);
  EXPECT_NEAR(forecast.time_left, 75 * 60, 1);
  EXPECT_EQ(forecast.message, "About 1 h 15 min more (59 min to 1 h 36 min).");
  EXPECT_EQ(night.For(15).outlook, Outlook::kReached);
  EXPECT_EQ(night.For(15).time_left, 0);
}

TEST(Forecast, APauseIsNoOverhead) {
  Night night;
  night.Take(25);
  night.frames.back().start += 3600;
  EXPECT_NEAR(night.For(30).time_left, 75 * 60, 1);
}

TEST(Forecast, CountsExposuresWithoutAClock) {
  Night night;
  night.Take(25);
  for (FrameYield& frame : night.frames) frame.start = NAN;
  EXPECT_NEAR(night.For(30).time_left, 75 * 50, 1);
}

TEST(Forecast, UsesThePresentSkyAndSeeing) {
  Night cloudy, blurred;
  cloudy.Take(20), cloudy.Take(20, 0.25);
  EXPECT_NEAR(cloudy.For(30).time_left, 4 * 75 * 60, 1);
  blurred.Take(20), blurred.Take(5, 1, 5);
  EXPECT_GT(blurred.For(30).time_left, 2 * 75 * 60);
}

TEST(Forecast, SaysWhenFramesStopHelping) {
  Night rejected, confused;
  rejected.Take(20), rejected.Take(5, 0);
  EXPECT_EQ(rejected.For(30).outlook, Outlook::kStalled);
  confused.floor = 0.2;
  confused.Take(60);
  EXPECT_EQ(confused.For(30).outlook, Outlook::kStalled);
  EXPECT_NEAR(confused.For(30).ceiling, 15, 0.01);
  // 1 / n + 0.04 = (3 / 14)^2
  EXPECT_NEAR(confused.For(14).frames_left, 169 - 60, 1);
}

TEST(Forecast, GivesOnlyAShortestTimeForWhatIsNotSeen) {
  Night night;
  EXPECT_EQ(night.For(5).outlook, Outlook::kWaiting);
  night.flux = -0.1;
  night.Take(9);
  const Forecast forecast = night.For(5);
  EXPECT_EQ(forecast.outlook, Outlook::kUndetected);
  EXPECT_TRUE(std::isnan(forecast.time_left) && std::isinf(forecast.longest));
  EXPECT_NEAR(forecast.shortest, 60 * 9 * (std::pow(5 / 1.28, 2) - 1), 60);
}

TEST(Forecast, ItsRangeHoldsTheTruthFourTimesInFive) {
  constexpr int kNights = 200;
  constexpr Point kStar{70.4, 69.8};
  // The ratio without noise: the aperture's light over the scatter of blank fields.
  const double light = Aperture(kStar, DetectionRadius(3)).Sum(MakeField({{kStar, 1}}, {.side = 140}));
  const double noise = Detect({MakeField({}, {.noise = 1})}, {180.4, 179.8}, 3).noise;
  for (const double goal : {5.0, 30.0}) {
    int held = 0;
    for (int seed = 0; seed < kNights; ++seed) {
      Night night;
      night.Take(10);  // of the 30 that the goal needs
      const Cutout stack = MakeField({{kStar, goal / std::sqrt(3) * noise / light}},
                                     {.side = 140, .noise = 1, .seed = std::uint64_t(seed)});
      night.growth = {{night.growth.back().stack, Detect({stack}, kStar, 3)}};
      held += night.For(goal).shortest <= 20 * 60 && 20 * 60 <= night.For(goal).longest;
    }
    EXPECT_NEAR(held, 0.8 * kNights, 0.08 * kNights) << "goal " << goal;
  }
}

TEST(Forecast, WritesDurations) {
  EXPECT_EQ(DurationInWords(45.2), "45 s");
  EXPECT_EQ(DurationInWords(3590), "1 h 00 min");
  EXPECT_EQ(DurationInWords(90000), "25 h");
}

}  // namespace
}  // namespace nightjar::photometry
