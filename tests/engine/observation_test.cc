#include <gmock/gmock.h>

#include <cstring>

#include "pipeline/statistics/fitting.h"
#include "tests/engine/night_run.h"
#include "tests/engine/on_each_device.h"

namespace nightjar {
namespace {

using simulator::Night;
using simulator::NightKind;
using testing::HasSubstr;

class Observations : public OnEachDevice {};
NIGHTJAR_ON_EACH_DEVICE(Observations);

Night SmallNight(NightKind kind = NightKind::kNir, int frames = 9, int side = 256) {
  simulator::NightOptions options{.kind = kind,
                                  .width = side,
                                  .height = side - 17,
                                  .frames = frames,
                                  .calibration_frames = 3,
                                  .dither = 16};
  options.scene.stars_per_megapixel = 600, options.scene.separation = 24;
  simulator::CameraOptions camera = simulator::CameraFor(options);
  camera.linearity = {1, 2e-6};
  if (kind == NightKind::kNir)
    camera.distortion = simulator::RandomDistortion(options.width, options.height, 6, 2);
  return simulator::MakeNight(options, camera);
}

template <class T>
bool Identical(const Image<T>& a, const Image<T>& b) {
  return a.width == b.width && a.height == b.height &&
         std::memcmp(a.pixels().data(), b.pixels().data(), a.pixels().size_bytes()) == 0;
}

double RmsDifference(const Image<float>& a, const Image<float>& b) {
  EXPECT_EQ(a.size(), b.size());
  double sum = 0, count = 0;
  for (std::size_t k = 0; k < std::min(a.size(), b.size()); ++k) {
    if (const double difference = a.pixels()[k] - b.pixels()[k]; !std::isnan(difference))
      sum += difference * difference, count += 1;
  }
  return std::sqrt(sum / count);
}

void AddAllLive(NightRun& run) {
  for (const simulator::Exposure& exposure : run.night.science)
    run.AddLive(run.night.Take(exposure).Stored());
}

TEST_P(Observations, AFinishedStackHasTheTrueFluxesPositionsAndErrors) {
  for (const NightKind kind : {NightKind::kNir, NightKind::kCcd}) {
    Night night = SmallNight(kind, 9, 448);
    night.science[2].trail = {{0, 100}, {447, 300}};
    NightRun run(device(), night);
    run.EnlistScience();
    const FinishedStack stack = run.Finish();
    ASSERT_EQ(stack.summary.frames, 9);
    const Image<float>& science = stack.product.science;
    std::vector<double> ratios, misses, deviations;
    for (const simulator::Star& star : night.scene.stars) {
      if (star.flux < 1500 ||
          std::max(std::abs(star.position.x - 224), std::abs(star.position.y - 215)) > 170)
        continue;
      const Point truth = run.InProduct(star.position, stack.summary), found = Centroid(science, truth);
      const double alpha2 = 9 / (4 * (std::cbrt(2) - 1)), enclosed = 1 - std::pow(1 + 144 / alpha2, -2);
      ratios.push_back(SumWithin(science, truth, 12) / star.flux / enclosed);
      misses.push_back(std::hypot(found.x - truth.x, found.y - truth.y));
    }
    ASSERT_GT(ratios.size(), 8);
    EXPECT_NEAR(Median(ratios), 1, 0.006);
    EXPECT_LT(Median(misses), 0.02);
    for (std::size_t k = 0; k < science.size(); ++k)
      deviations.push_back(science.pixels()[k] / std::sqrt(stack.product.variance.pixels()[k]));
    // The lower half, which stars leave alone.
    EXPECT_NEAR(Quantile(deviations, 0.3) - Quantile(deviations, 0.05), 1.645 - 0.524, 0.05);
  }
}

TEST_P(Observations, FinishingRepeatsBitForBitWhateverTheOrderAndTheLiveWork) {
  const Night night = SmallNight(NightKind::kNir, 14);
  NightRun plain(device(), night), busy(device(), night);
  plain.EnlistScience();
  for (int k = 0; k < 14; ++k) {
    busy.AddLive(night.Take(night.science[k * 5 % 14]).Stored());
    if (k == 6) busy.RefineFully();
  }
  std::vector<Product> reduced;
  const Product a = plain.Finish().product, b = busy.Finish(&reduced).product;
  EXPECT_EQ(reduced.size(), 14);
  EXPECT_TRUE(Identical(a.science, b.science) && Identical(a.variance, b.variance) &&
              Identical(a.flags, b.flags) && Identical(a.weight, b.weight));
}

TEST_P(Observations, TheBackEndsAgreeToAHundredthOfTheNoise) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU is what the others are compared with";
  for (const NightKind kind : {NightKind::kNir, NightKind::kCcd}) {
    const Night night = SmallNight(kind, 9, 512);
    NightRun here(device(), night), cpu(*SharedDevice("cpu")->device, night);
    here.EnlistScience(), cpu.EnlistScience();
    const FinishedStack ours = here.Finish();
    EXPECT_LT(RmsDifference(ours.product.science, cpu.Finish().product.science), 0.01 * ours.summary.noise);
  }
}

TEST_P(Observations, ProvisionalFramesAreReplacedAndTheGridGrowsInPlace) {
  NightRun run(device(), SmallNight());
  std::vector<int> widths;
  for (const simulator::Exposure& exposure : run.night.science) {
    const std::uint64_t revision = run.observation.revision();
    const FrameResult result = run.AddLive(run.night.Take(exposure).Stored());
    ASSERT_EQ(result.status, FrameStatus::kStacked) << result.reason;
    EXPECT_EQ(result.provisional, widths.size() < 8);
    EXPECT_GT(result.seconds[static_cast<int>(Step::kSky)], 0);
    EXPECT_GT(run.observation.revision(), revision);
    widths.push_back(run.observation.summary().bounds.width);
  }
  EXPECT_GT(widths.back(), widths.front() + 20);
  EXPECT_EQ(run.observation.refinement(), Observation::Refinement::kDue);
  const Point before = run.observation.frames()[5].registration.centre;
  run.RefineFully();
  for (const FrameResult& frame : run.observation.frames()) EXPECT_FALSE(frame.provisional);
  EXPECT_NEAR(run.observation.frames()[5].registration.centre.x, before.x, 0.1);
  EXPECT_LT(RmsDifference(run.observation.DownloadStack().value().science, run.Finish().product.science),
            1e-3);
}

TEST_P(Observations, FramesThatComeDuringARefinementAreCountedOnce) {
  NightRun run(device(), SmallNight(NightKind::kNir, 20));
  for (const simulator::Exposure& exposure : run.night.science) {
    run.AddLive(run.night.Take(exposure).Stored());
    for (int slice = 0; slice < 3; ++slice) ASSERT_TRUE(run.observation.Refine().ok());
    ASSERT_EQ(run.observation.summary().frames, std::ssize(run.observation.frames()));
  }
  EXPECT_GT(run.observation.generation(), 0);
}

TEST_P(Observations, ExcludingTheFirstFrameKeepsTheCoordinatesAndRestoringBringsItBack) {
  NightRun run(device(), SmallNight(NightKind::kCcd, 5));
  AddAllLive(run);
  const std::string id = run.observation.frames()[0].id;
  const Point before = run.observation.frames()[3].registration.centre;
  for (const bool excluded : {true, false}) {
    ASSERT_TRUE(run.observation.Exclude(id, excluded).ok());
    run.RefineFully();
    EXPECT_EQ(run.observation.summary().frames, excluded ? 4 : 5);
    EXPECT_EQ(run.Finish().summary.frames, excluded ? 4 : 5);
    EXPECT_NEAR(run.observation.frames()[3].registration.centre.y, before.y, 0.1);
  }
}

TEST_P(Observations, AFrameOfTheWrongSizeOrThatCannotBeReadFailsAlone) {
  NightRun run(device(), SmallNight());
  const Night other = SmallNight(NightKind::kNir, 1, 128);
  for (int k = 0; k < 9; ++k) {
    StoredFrame frame =
        (k == 3 ? other.Take(run.night.science[k]) : run.night.Take(run.night.science[k])).Stored();
    const auto raw = frame.load().value();
    if (k == 6) frame.load = [] { return absl::DataLossError("its copy is corrupt"); };
    EXPECT_EQ(run.observation.Add(frame, raw).value().status,
              k == 3 ? FrameStatus::kFailed : FrameStatus::kStacked);
  }
  const FinishedStack stack = run.Finish();
  EXPECT_EQ(stack.summary.frames, 7);
  EXPECT_THAT(stack.frames[3].reason, HasSubstr("128 x 111"));
  EXPECT_THAT(stack.frames[6].reason, HasSubstr("corrupt"));
}

TEST_P(Observations, WithoutItsRawFramesFinishingGivesTheLiveStackAndSaysSo) {
  NightRun run(device(), SmallNight(NightKind::kCcd, 4));
  for (const simulator::Exposure& exposure : run.night.science) {
    const simulator::Frame frame = run.night.Take(exposure);
    ASSERT_TRUE(run.observation.Add({frame.info.name, frame.info}, frame.Raw()).ok());
  }
  EXPECT_EQ(run.observation.refinement(), Observation::Refinement::kNone);
  const FinishedStack stack = run.Finish();
  EXPECT_TRUE(Identical(stack.product.science, run.observation.DownloadStack().value().science));
  EXPECT_THAT(stack.product.history[0], HasSubstr("live stack"));
}

TEST_P(Observations, DeviceMemoryDoesNotGrowWithTheFramesAndReleaseReturnsIt) {
  NightRun run(device(), SmallNight(NightKind::kNir, 9, 192));
  std::vector<StoredFrame> frames;
  for (const simulator::Exposure& exposure : run.night.science)
    frames.push_back(run.night.Take(exposure).Stored());
  std::size_t early = 0;
  for (int k = 0; k < 80; ++k) {
    StoredFrame frame = frames[k % 9];
    frame.id = std::to_string(k);
    run.AddLive(frame);
    if (k == 20) early = device().memory().in_use;
  }
  EXPECT_LT(device().memory().in_use, 1.1 * static_cast<double>(early));
  run.observation.Release();
  EXPECT_LT(device().memory().in_use, 0.6 * static_cast<double>(early));
  run.RefineFully();
  EXPECT_EQ(run.observation.summary().frames, 80);
}

TEST_P(Observations, SamplesAndCutoutsShowTheStacksOwnPixels) {
  NightRun run(device(), SmallNight(NightKind::kCcd, 3));
  AddAllLive(run);
  const Rect bounds = run.observation.Bounds(Layer::kStack), region{100, 90, 8, 8};
  const Image<float> whole = run.observation.DownloadStack().value().science;
  const Image<float> binned = run.observation.Sample(Layer::kStack, region, 2).value();
  EXPECT_NEAR(4 * binned(0, 0), SumWithin(whole, {100.5 - bounds.x, 90.5 - bounds.y}, 1), 1e-3);
  EXPECT_TRUE(std::isnan(run.observation.Sample(Layer::kStack, {-900, 0, 4, 4}, 1).value()(0, 0)));
  EXPECT_NEAR(run.observation.Sample(Layer::kSky, region, 8).value()(0, 0) / run.night.science[2].sky, 1,
              0.03);

  double light = 0, weight = 0;
  const auto visit = [&](const FrameResult& frame, const FrameCutter& cut) {
    light += frame.weight * SumWithin(cut(region), {3.5, 3.5}, 9), weight += frame.weight;
  };
  ASSERT_TRUE(run.observation.VisitFrames(0, visit)->RunToEnd().ok());
  EXPECT_NEAR(light / weight, 64 * run.observation.Sample(Layer::kStack, region, 8).value()(0, 0), 3);
}

}  // namespace
}  // namespace nightjar
