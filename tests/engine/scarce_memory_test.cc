#include <gmock/gmock.h>

#include <algorithm>

#include "tests/engine/forwarding_backend.h"
#include "tests/engine/night_run.h"

namespace nightjar {
namespace {

class ScarceBackend : public ForwardingBackend {
 public:
  int allocations_left = -1;  // none is refused while this is negative

 private:
  std::shared_ptr<std::byte> Allocate(std::size_t bytes) override {
    if (allocations_left == 0) throw OutOfDeviceMemory("there is no more");
    if (allocations_left > 0) --allocations_left;
    return ForwardingBackend::Allocate(bytes);
  }
};

// The third frame lies far enough from the others to make the stack's planes grow.
simulator::Night DriftingNight(bool colour) {
  simulator::NightOptions options{.kind = simulator::NightKind::kCcd,
                                  .width = 128,
                                  .height = 128,
                                  .frames = 4,
                                  .calibration_frames = 0,
                                  .dither = 2,
                                  .steady = true,
                                  .cosmic_rays = 0};
  options.scene.stars_per_megapixel = 1500, options.scene.faintest = 600, options.scene.separation = 16;
  simulator::CameraOptions camera{.width = 128, .height = 128};
  if (colour) camera.bayer_response = {0.8f, 1, 1, 0.6f};
  simulator::Night night = simulator::MakeNight(options, camera);
  night.science[0].shift = night.science[1].shift = {}, night.science[2].shift = {-9, 8};
  return night;
}

// The sum of the weight plane, or of each colour's.
std::vector<double> WeightsOf(const Product& stack) {
  const Image<float>& weight = stack.colours.weight.empty() ? stack.weight : stack.colours.weight;
  const std::size_t plane = stack.weight.pixels().size();
  std::vector<double> sums(weight.pixels().size() / plane);
  for (std::size_t k = 0; k < weight.pixels().size(); ++k) sums[k / plane] += weight.pixels()[k];
  return sums;
}

// Wherever it runs out, and however often, the live stack must stay one that can be read and added to, and
// must take the frame once.
TEST(ScarceMemory, ALiveFrameMayRunOutOfItAtAnyAllocation) {
  for (const auto& [colour, starved] : {std::pair(false, 0), {false, 2}, {true, 0}}) {
    const simulator::Night night = DriftingNight(colour);
    std::vector<StoredFrame> frames;
    for (const simulator::Exposure& exposure : night.science) frames.push_back(night.Take(exposure).Stored());
    ScarceBackend ample;
    NightRun undisturbed(ample, night);
    for (const StoredFrame& frame : frames) undisturbed.AddLive(frame);
    const std::vector<double> weights = WeightsOf(undisturbed.observation.DownloadStack().value());
    int refusals = 0;
    for (int allowed = 0; allowed == refusals; ++allowed) {
      SCOPED_TRACE(testing::Message()
                   << "colour " << colour << ", frame " << starved << ", allocation " << allowed);
      ScarceBackend backend;
      NightRun run(backend, night);
      for (int k = 0; k < starved; ++k) run.AddLive(frames[k]);
      absl::Status added = absl::ResourceExhaustedError("");
      for (int tries = 0; tries < 3 && absl::IsResourceExhausted(added); ++tries) {
        backend.allocations_left = allowed;
        added = run.observation.Add(frames[starved], frames[starved].load().value()).status();
      }
      backend.allocations_left = -1;
      if (added.ok()) continue;
      ++refusals;
      ASSERT_TRUE(absl::IsResourceExhausted(added)) << added;
      const StackSummary stack = run.observation.summary();
      ASSERT_EQ(stack.frames, starved);
      if (starved > 0) {
        EXPECT_EQ(run.observation.DownloadStack().value().science.width, stack.bounds.width);
        EXPECT_LE(stack.bounds.width, 132);
      }
      for (int k = starved; k < 4; ++k) ASSERT_EQ(run.AddLive(frames[k]).status, FrameStatus::kStacked);
      EXPECT_EQ(run.observation.refinement(), Engine::Refinement::kDue);
      const std::vector<double> sums = WeightsOf(run.observation.DownloadStack().value());
      ASSERT_EQ(sums.size(), colour ? 3u : 1u);
      // A frame more or less would make a quarter.
      for (std::size_t k = 0; k < sums.size(); ++k) EXPECT_NEAR(sums[k] / weights[k], 1, 0.01);
    }
    EXPECT_GT(refusals, 10);
  }
}

}  // namespace
}  // namespace nightjar
