// An observation's coordinates, held against the simulator's truth while its stack is begun again.
#include "pipeline/geometry/measures.h"
#include "tests/engine/live_and_finished.h"

namespace nightjar {
namespace {

class Coordinates : public OnEachDevice {
 protected:
  Coordinates() {
    // As after a meridian flip, so that no shift can stand in for the whole transform.
    for (int k = 1; k < 6; ++k) night_.science[k].rotation = 178;
    frames_ = TakeAll(night_);
  }

  // How far from the truth `to_stack` puts a corner of a frame. Frame 0 defines the coordinates.
  double Miss(int frame, const Affine& to_stack) const {
    const Affine truth = frames_[0].to_scene.Inverse().After(frames_[frame].to_scene);
    return Distance(to_stack({0, 0}), truth({0, 0}));
  }

  // As a daemon does after a restart: the first `count` frames, and their stored places.
  void Resume(NightRun& run, int count) {
    NightRun before(device(), night_);
    for (int k = 0; k < count; ++k) before.AddLive(frames_[k].Stored());
    run.observation.engine().RestorePlaces(before.observation.engine().TakeNewPlaces());
    for (int k = 0; k < count; ++k) run.observation.Enlist(frames_[k].Stored());
  }

  simulator::Night night_ = PlainNight(6);
  std::vector<simulator::Frame> frames_;
};
NIGHTJAR_ON_EACH_DEVICE(Coordinates);

TEST_P(Coordinates, TheFirstFrameAfterARestartOrAReleaseIsAlreadyInThem) {
  NightRun run(device(), night_);
  Resume(run, 3);
  EXPECT_LT(Miss(3, run.AddLive(frames_[3].Stored()).registration.to_stack), 0.1);
  run.observation.Release();
  EXPECT_LT(Miss(4, run.AddLive(frames_[4].Stored()).registration.to_stack), 0.1);
  EXPECT_FALSE(run.observation.Bounds(Layer::kStack).empty());
}

TEST_P(Coordinates, TheyOutlastTheExclusionOfEveryFrameThatHadAPlace) {
  NightRun run(device(), night_);
  Resume(run, 1);
  ASSERT_TRUE(run.observation.Exclude(frames_[0].info.name, true).ok());
  for (int k = 1; k < 6; ++k) run.observation.Enlist(frames_[k].Stored());
  run.RefineFully();
  EXPECT_LT(Miss(5, run.observation.frames()[5].registration.to_stack), 0.1);
}

TEST_P(Coordinates, AStackThatCannotBeTiedToThemShowsNothingUntilItIsRebuilt) {
  NightRun run(device(), night_);
  for (int k = 0; k < 3; ++k) run.observation.Enlist(frames_[k].Stored());
  run.AddLive(frames_[3].Stored());
  EXPECT_TRUE(absl::IsFailedPrecondition(run.observation.Sample(Layer::kStack, {0, 0, 4, 4}, 1).status()));
  run.RefineFully();
  EXPECT_LT(Miss(3, run.observation.frames()[3].registration.to_stack), 0.1);
  EXPECT_TRUE(run.observation.Sample(Layer::kStack, {0, 0, 4, 4}, 1).ok());
}

TEST_P(Coordinates, AFinishedStackSaysHowItLiesInThemAndItsPixelsDoNotDependOnThat) {
  NightRun run(device(), night_), fresh(device(), night_);
  Resume(run, 6);
  ASSERT_TRUE(run.observation.Exclude(frames_[0].info.name, true).ok());
  for (int k = 1; k < 6; ++k) fresh.observation.Enlist(frames_[k].Stored());
  const FinishedStack stack = run.Finish(), plain = fresh.Finish();
  EXPECT_LT(Miss(4, stack.summary.to_observation.After(stack.frames[4].registration.to_stack)), 0.1);
  EXPECT_NEAR(NumberIn(stack.product, "LTM1_1"), std::cos(178 * kRadiansPerDegree), 1e-3);
  EXPECT_NEAR(stack.frames[4].registration.centre.x - stack.summary.bounds.x,
              plain.frames[3].registration.centre.x - plain.summary.bounds.x, 1e-9);
  const Rect whole{0, 0, plain.product.science.width, plain.product.science.height};
  ASSERT_EQ(stack.product.science.size(), whole.area());
  EXPECT_THAT(ValuesIn(stack.product.science, whole),
              testing::ContainerEq(ValuesIn(plain.product.science, whole)));
  EXPECT_TRUE(std::isnan(NumberIn(plain.product, "LTM1_1")));
}

TEST_P(Coordinates, ATargetsMotionIsAlongTheirAxesWhicheverFrameIsFirst) {
  Recipe recipe = RecipeFor(night_);
  recipe.motion = {600, 0};
  NightRun run(device(), night_, recipe);
  for (const simulator::Frame& frame : frames_) run.AddLive(frame.Stored());
  ASSERT_TRUE(run.observation.Exclude(frames_[0].info.name, true).ok());
  const FinishedStack stack = run.Finish();
  const double hours = absl::ToDoubleHours(night_.science[5].start - night_.science[0].start);
  ASSERT_GT(600 * hours, 5);
  const Affine to_observation = stack.summary.to_observation.After(stack.frames[5].registration.to_stack);
  EXPECT_LT(Miss(5, Affine::Shift(600 * hours, 0).After(to_observation)), 0.1);
}

}  // namespace
}  // namespace nightjar
