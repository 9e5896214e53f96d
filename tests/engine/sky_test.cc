#include <gmock/gmock.h>

#include <numbers>

#include "pipeline/sky/mesh.h"
#include "tests/engine/night_run.h"
#include "tests/engine/on_each_device.h"

namespace nightjar {
namespace {

using simulator::MakeNight;
using simulator::Night;
using simulator::NightKind;
using simulator::NightOptions;

class Sky : public OnEachDevice {
 protected:
  FinishedStack Finish(const Night& night, const Recipe& recipe, std::vector<Product>* reduced = nullptr) {
    run_.reset();
    run_.emplace(device(), night, recipe).EnlistScience();
    return run_->Finish(reduced);
  }

  double SumAround(const FinishedStack& stack, Point in_scene, double radius) const {
    return SumWithin(stack.product.science, run_->InProduct(in_scene, stack.summary), radius);
  }

  std::optional<NightRun> run_;
};
NIGHTJAR_ON_EACH_DEVICE(Sky);

NightOptions Options(NightKind kind, int side, double dither) {
  return {
      .kind = kind, .width = side, .height = side, .calibration_frames = 3, .dither = dither, .steady = true};
}

double NoiseOfOneFrame(const Night& night) {
  const simulator::Exposure& exposure = night.science[0];
  const simulator::CameraOptions& camera = night.camera.options();
  return std::sqrt(exposure.sky * exposure.seconds / camera.gain +
                   std::pow(camera.read_noise / camera.gain, 2)) /
         exposure.seconds;
}

// Adds a disc that peaks at ten times one frame's noise, with no star on it. Gives its flux within 100 px.
double AddGalaxy(Night& night, Point centre) {
  constexpr double kScale = 25;
  std::erase_if(night.scene.stars, [&](const auto& star) {
    return std::hypot(star.position.x - centre.x, star.position.y - centre.y) < 125;
  });
  night.scene.galaxies = {
      {centre, 10 * NoiseOfOneFrame(night) * 2 * std::numbers::pi * kScale * kScale, kScale}};
  return night.scene.galaxies[0].flux * (1 - 5 * std::exp(-4.0));
}

Rect Middle(const Image<float>& image, int margin) {
  return {margin, margin, image.width - 2 * margin, image.height - 2 * margin};
}

TEST_P(Sky, ALargeGalaxyKeepsItsFluxInARunningSky) {
  Night night = MakeNight(Options(NightKind::kNir, 768, 60));
  for (int k = 0; k < 9; ++k) night.science[k].shift = {60.0 * (k % 3 - 1), 60.0 * std::floor(k / 3.0 - 1)};
  const Point centre{384, 384};
  const double flux = AddGalaxy(night, centre);
  const double kept = SumAround(Finish(night, RecipeFor(night)), centre, 100) / flux;
  RecordProperty("kept", std::to_string(kept));
  EXPECT_GT(kept, 0.9);
  EXPECT_LT(kept, 1.03);
}

TEST_P(Sky, ALargeGalaxyKeepsItsFluxInALongNightAtTheCostOfFewPasses) {
  constexpr int kFrames = 45;
  NightOptions options = Options(NightKind::kNir, 512, 60);
  options.frames = kFrames;
  Night night = MakeNight(options);
  for (int k = 0; k < kFrames; ++k)
    night.science[k].shift = {60.0 * (k % 3 - 1), 60.0 * std::floor(k % 9 / 3.0 - 1)};
  const Point centre{256, 256};
  const double flux = AddGalaxy(night, centre);
  NightRun& run = run_.emplace(device(), night);
  std::atomic<int> loads = 0;
  for (const simulator::Exposure& exposure : night.science) {
    StoredFrame frame = night.Take(exposure).Stored();
    frame.load = [&loads, load = frame.load] { return ++loads, load(); };
    frame.is_on_disk = [] { return true; };
    run.observation.Enlist(frame);
  }
  const double kept = SumAround(run.Finish(), centre, 100) / flux;
  RecordProperty("kept", std::to_string(kept));
  EXPECT_GT(kept, 0.9);
  EXPECT_LT(kept, 1.03);
  EXPECT_LT(loads, 8 * kFrames);
}

TEST_P(Sky, ALargeGalaxyKeepsItsFluxWithOffSourceSky) {
  Night night = MakeNight(Options(NightKind::kNir, 768, 60));
  const Point centre{384, 384};
  const double flux = AddGalaxy(night, centre);
  NightRun& run = run_.emplace(device(), night);
  const simulator::Scene elsewhere = simulator::RandomScene(768, 768, 99);
  for (simulator::Exposure sky : night.science) {
    sky.type = FrameType::kSky, sky.number += 1000, sky.start += absl::Seconds(1);
    ASSERT_EQ(run.AddCalibration(night.camera.Expose(elsewhere, sky).Stored()).status,
              FrameStatus::kCalibration);
  }
  run.EnlistScience();
  const double kept = SumAround(run.Finish(), centre, 100) / flux;
  RecordProperty("kept", std::to_string(kept));
  EXPECT_NEAR(kept, 1, 0.02);
}

TEST_P(Sky, AGalaxyLargerThanTheMeshHasNoNegativePatches) {
  Night night = MakeNight(Options(NightKind::kCcd, 640, 6));
  night.science.resize(5);
  night.scene.stars.resize(40);
  const Point centre{320, 320};
  const double flux = AddGalaxy(night, centre);
  Recipe recipe = RecipeFor(night);
  recipe.sky_mesh = 64;
  const FinishedStack stack = Finish(night, recipe);
  EXPECT_NEAR(SumAround(stack, centre, 100) / flux, 1, 0.04);
  for (int y = 32; y < 600; y += 32) {
    for (int x = 32; x < 600; x += 32) {
      EXPECT_GT(Median(ValuesIn(stack.product.science, {x, y, 32, 32})), -0.2 * stack.summary.noise)
          << x << ", " << y;
    }
  }
}

TEST_P(Sky, TheSecondPassRemovesTheDarkRingAroundAWideStar) {
  Night night = MakeNight(Options(NightKind::kNir, 320, 16));
  const Point centre{160, 160};
  std::erase_if(night.scene.stars, [&](const auto& star) {
    return std::hypot(star.position.x - centre.x, star.position.y - centre.y) < 80;
  });
  night.scene.galaxies = {{centre, 30000, 5}};
  Recipe recipe = RecipeFor(night);
  recipe.sky_passes = 1;
  EXPECT_LT(SumAround(Finish(night, recipe), centre, 50), 0.85 * 30000);
  recipe.sky_passes = 2;
  const FinishedStack stack = Finish(night, recipe);
  EXPECT_NEAR(SumAround(stack, centre, 50), 30000, 0.03 * 30000);
  EXPECT_GT(SumAround(stack, centre, 50) - SumAround(stack, centre, 30), 0);
}

TEST_P(Sky, SeveralStagesLeaveASkyOfZero) {
  Night night = MakeNight(Options(NightKind::kNir, 256, 20));
  night.scene.stars.resize(30);
  Recipe recipe = RecipeFor(night);
  recipe.destripe = Destripe::kBoth, recipe.sky_mesh = 64;
  const FinishedStack stack = Finish(night, recipe);
  EXPECT_NEAR(Median(ValuesIn(stack.product.science, Middle(stack.product.science, 50))), 0,
              0.06 * stack.summary.noise);
}

TEST_P(Sky, TurnedOffItStaysInTheStack) {
  const Night night = MakeNight(Options(NightKind::kCcd, 192, 6));
  Recipe recipe = RecipeFor(night);
  recipe.sky_method = SkyMethod::kOff;
  const FinishedStack stack = Finish(night, recipe);
  EXPECT_EQ(stack.summary.frames, 9);
  EXPECT_NEAR(
      Median(ValuesIn(stack.product.science, Middle(stack.product.science, 30))) / night.science[0].sky, 1,
      0.01);
}

TEST_P(Sky, FringesOfChangingStrengthAreFitted) {
  const NightOptions options = Options(NightKind::kCcd, 320, 20);
  simulator::CameraOptions camera = simulator::CameraFor(options);
  camera.fringes = 0.1;
  const Night night = MakeNight(options, camera);
  camera.fringes = 0.18;
  const simulator::Camera stronger(camera);
  const auto excess_scatter = [&](SkyMethod method) {
    Recipe recipe = RecipeFor(night);
    recipe.sky_method = method;
    NightRun run(device(), night, recipe);
    for (int k = 0; k < 9; ++k)
      run.observation.Enlist(
          (k == 4 ? stronger : night.camera).Expose(night.scene, night.science[k]).Stored());
    std::vector<Product> reduced;
    run.Finish(&reduced);
    return RobustSigma(ValuesIn(reduced[4].science, Middle(reduced[4].science, 0)), 0) /
           NoiseOfOneFrame(night);
  };
  EXPECT_GT(excess_scatter(SkyMethod::kRunning), 1.5);
  EXPECT_LT(excess_scatter(SkyMethod::kFringe), 1.35);
}

TEST_P(Sky, FramesAtOnePositionDoNotSubtractEachOthersStars) {
  Night night = MakeNight(Options(NightKind::kNir, 256, 0));
  for (simulator::Exposure& exposure : night.science) exposure.shift = {}, exposure.wcs_error.reset();
  night.scene.stars.push_back({{128, 128}, 20000});
  const FinishedStack stack = Finish(night, RecipeFor(night));
  EXPECT_EQ(stack.summary.frames, 9);
  for (const FrameResult& frame : stack.frames) EXPECT_EQ(frame.reason, "");
  EXPECT_GT(SumAround(stack, {128, 128}, 10), 0.97 * 20000);
  EXPECT_THAT(stack.summary.warnings, testing::Contains(testing::HasSubstr("too few dithered frames")));
}

// A glow of fine structure that grows steadily through the night.
TEST_P(Sky, ADriftingPatternLeavesNoResidueInTheFirstFrame) {
  Night night = MakeNight(Options(NightKind::kNir, 576, 20));
  night.scene.stars.resize(60), night.scene.galaxies.clear();
  const double noise = NoiseOfOneFrame(night), seconds = night.science[0].seconds;
  NightRun run(device(), night);
  for (int k = 0; k < 9; ++k) {
    const simulator::Frame frame = night.Take(night.science[k]);
    for (int y = 0; y < 576; ++y) {
      for (int x = 0; x < 576; ++x) {
        frame.pixels(x, y) += static_cast<int>(
            std::lround(0.2 * (k - 4) * noise * seconds * std::sin(x / 35.0) * std::sin(y / 30.0)));
      }
    }
    run.observation.Enlist(frame.Stored());
  }
  std::vector<Product> reduced;
  run.Finish(&reduced);
  std::vector<double> levels;
  for (int k = 0; k < 16 * 16; ++k)
    levels.push_back(Median(ValuesIn(reduced[0].science, {32 + k % 16 * 32, 32 + k / 16 * 32, 32, 32})));
  EXPECT_LT(RobustSigma(levels, 0), 0.12 * noise);  // the pattern itself has 0.45
}

TEST(Mesh, AHoleIsFilledFromTheStructureAroundIt) {
  const auto truth = [](int x, int y) {
    return static_cast<float>(100 + 0.3 * x + 2 * std::sin(0.5 * x) * std::cos(0.4 * y));
  };
  const Image<CellLevel> cells(16, 16);
  for (int k = 0; k < 256; ++k) cells(k % 16, k / 16) = {truth(k % 16, k / 16), 1, 1, 10000, 1};
  for (int k = 0; k < 9; ++k) cells(2 + k % 3, 7 + k / 3) = {kNan, kNan, kNan, 0, 0};
  const Image<float> mesh = FitMesh(cells, false);
  EXPECT_NEAR(mesh(3, 8), truth(3, 8), 0.5);  // a smooth surface alone is 1.5 off
  EXPECT_FLOAT_EQ(mesh(10, 3), truth(10, 3));
}

}  // namespace
}  // namespace nightjar
