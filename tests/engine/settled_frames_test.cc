// Work that is kept, repeated in part or batched must give what a plain finishing gives, bit for bit.
#include <gmock/gmock.h>

#include <atomic>
#include <cstring>

#include "pipeline/imaging/sweep.h"
#include "tests/engine/night_run.h"
#include "tests/engine/on_each_device.h"

namespace nightjar {
namespace {

class SettledFrames : public OnEachDevice {};
NIGHTJAR_ON_EACH_DEVICE(SettledFrames);

// With saturated stars, a trail and a clouded frame, so that frames bear on each other in every way.
simulator::Night EventfulNight(simulator::NightKind kind, int frames) {
  simulator::NightOptions options{.kind = kind,
                                  .width = 192,
                                  .height = 176,
                                  .frames = frames,
                                  .calibration_frames = 3,
                                  .dither = 12,
                                  .seconds = 10.1};
  options.scene.stars_per_megapixel = 900, options.scene.separation = 20;
  simulator::Night night = simulator::MakeNight(options);
  night.scene.stars.front().flux = 3e5, night.scene.stars.front().position = {90, 110};
  night.science[1].trail = {{0, 40}, {191, 130}};
  if (frames > 5) night.science[4].transparency = 0.001;
  return night;
}

// Counts how often its raw frames are read.
struct CountedRun : NightRun {
  using NightRun::NightRun;

  void Add(int first, int end) {
    for (int k = first; k < end; ++k) {
      StoredFrame frame = night.Take(night.science[k]).Stored();
      frame.load = [this, k, load = frame.load]() -> decltype(frame.load()) {
        ++reads;
        if (k == damaged) return absl::DataLossError("it is damaged");
        return load();
      };
      AddLive(frame);
    }
  }
  void CatchUp() {
    RefineFully();
    observation.engine().NoteQuiet(1e6);
    RefineFully();
  }

  std::atomic<int> reads = 0, damaged = -1;
};

template <class T>
bool HaveSameBits(const Image<T>& a, const Image<T>& b) {
  return a.size() == b.size() &&
         std::memcmp(a.pixels().data(), b.pixels().data(), a.pixels().size_bytes()) == 0;
}

void ExpectSameProduct(const Product& ours, const Product& plain) {
  ASSERT_FALSE(plain.science.empty());
  EXPECT_TRUE(HaveSameBits(ours.science, plain.science));
  EXPECT_TRUE(HaveSameBits(ours.variance, plain.variance));
  EXPECT_TRUE(HaveSameBits(ours.flags, plain.flags));
  EXPECT_EQ(ours.history, plain.history);
}

Product PlainStack(Device& device, simulator::Night night, int frames, int excluded = -1) {
  night.science.resize(frames);
  NightRun run(device, night);
  run.EnlistScience();
  if (excluded >= 0) {
    EXPECT_TRUE(run.observation.Exclude(run.observation.frames()[excluded].id, true).ok());
  }
  return run.Finish().product;
}

TEST_P(SettledFrames, FinishingReadsNoFrameOnceRefinementHasCaughtUp) {
  for (const auto kind : {simulator::NightKind::kNir, simulator::NightKind::kCcd}) {
    CountedRun run(device(), EventfulNight(kind, 18));
    run.Add(0, 17);
    run.RefineFully();
    run.Add(17, 18);  // too small a share for a refinement of its own
    EXPECT_EQ(run.observation.refinement(), Engine::Refinement::kNone);
    run.CatchUp();
    run.reads = 0;
    ExpectSameProduct(run.Finish().product, PlainStack(device(), run.night, 18));
    EXPECT_EQ(run.reads, 0);
    run.observation.engine().NoteQuiet(1e6);
    EXPECT_EQ(run.observation.refinement(), Engine::Refinement::kNone);
  }
}

TEST_P(SettledFrames, AFrameAnExclusionOrAMasterUnsettlesThem) {
  CountedRun run(device(), EventfulNight(simulator::NightKind::kCcd, 5));
  run.Add(0, 4);
  run.CatchUp();
  run.Add(4, 5);
  ExpectSameProduct(run.Finish().product, PlainStack(device(), run.night, 5));

  // The first frame gave the observation its coordinates, which refinement keeps and finishing does not.
  for (const int excluded : {2, 0}) {
    const std::string id = run.observation.frames()[excluded].id;
    ASSERT_TRUE(run.observation.Exclude(id, true).ok());
    run.CatchUp();
    ExpectSameProduct(run.Finish().product, PlainStack(device(), run.night, 5, excluded));
    ASSERT_TRUE(run.observation.Exclude(id, false).ok());
    ExpectSameProduct(run.Finish().product, PlainStack(device(), run.night, 5));
  }

  simulator::Night fuller = run.night;
  fuller.calibrations.push_back(fuller.calibrations.back());
  fuller.calibrations.back().number = 900;
  run.AddCalibration(fuller.Take(fuller.calibrations.back()).Stored());
  ExpectSameProduct(run.Finish().product, PlainStack(device(), fuller, 5));
}

TEST_P(SettledFrames, OneFrameIsReducedAgainAsFinishingDidIt) {
  for (const auto& [kind, frames] : {std::pair(simulator::NightKind::kNir, 24),
                                     {simulator::NightKind::kNir, 4},
                                     {simulator::NightKind::kCcd, 3}}) {
    simulator::Night night = EventfulNight(kind, frames);
    // Beside the middle frame's trail the first is too dark and the last too bright, but only one may go.
    if (frames == 3) {
      for (simulator::Exposure& exposure : night.science) exposure.shift = {}, exposure.rotation = 0;
      night.science[1].trail->peak = 100;
      night.science[2].trail = night.science[1].trail, night.science[2].trail->peak = 600;
    }
    CountedRun run(device(), night);
    run.Add(0, frames);
    std::vector<Product> reduced;
    const FinishedStack finished = run.Finish(&reduced);
    ASSERT_EQ(std::ssize(reduced), frames);
    Engine& engine = run.observation.engine();
    engine.ReleaseLiveProducts();
    for (int k = frames - 1; k >= 0; --k) {
      SCOPED_TRACE(testing::Message() << "frame " << k << " of " << frames);
      run.reads = 0;
      std::optional<Product> found;
      ASSERT_TRUE(engine.ReduceAgain(finished.frames[k].id, found)->RunToEnd().ok());
      ASSERT_TRUE(found);
      ExpectSameProduct(*found, reduced[k]);
      EXPECT_EQ(found->keywords.size(), reduced[k].keywords.size());
      if (frames == 3 && k > 0) {
        EXPECT_EQ(run.reads, k == 2 ? 3 : 1);  // the last met the first in the quota
      }
      if (k == 20) {
        EXPECT_LT(run.reads, 20);  // its sky, and the frames whose afterimages it has
        EXPECT_TRUE(std::ranges::any_of(found->flags.pixels(),
                                        [](Flags flags) { return flags & flag::kPersistence; }));
      }
    }
  }
}

TEST_P(SettledFrames, AFrameThatDecaysOrIsMendedUnsettlesThem) {
  CountedRun run(device(), EventfulNight(simulator::NightKind::kNir, 9));
  run.Add(0, 9);
  run.CatchUp();
  run.damaged = 7;
  std::optional<Product> found;
  ASSERT_TRUE(run.observation.engine().ReduceAgain(run.observation.frames()[8].id, found)->RunToEnd().ok());
  EXPECT_EQ(run.Finish().frames[7].status, FrameStatus::kFailed);
  std::vector<Product> reduced;
  run.Finish(&reduced);
  ASSERT_TRUE(found);
  ExpectSameProduct(*found, reduced.back());

  run.damaged = -1;
  ExpectSameProduct(run.Finish().product, PlainStack(device(), run.night, 9));
}

TEST_P(SettledFrames, TheSkyIsCheckedWhicheverFramesCanBeRead) {
  simulator::NightOptions options{
      .kind = simulator::NightKind::kCcd, .width = 384, .height = 384, .frames = 4, .calibration_frames = 0};
  const simulator::Night night =
      simulator::MakeNight(options, {.width = 384, .height = 384, .vignetting = 0.2});
  for (const int first_lost : {0, 2}) {
    NightRun run(device(), night);
    for (int k = 0; k < 4; ++k) {
      StoredFrame frame = night.Take(night.science[k]).Stored();
      if (k == first_lost || k == first_lost + 1)
        frame.load = [] { return absl::DataLossError("it is damaged"); };
      run.observation.engine().Enlist(frame);
    }
    EXPECT_THAT(run.Finish().summary.doubts, testing::Contains(testing::HasSubstr("darker in the corners")))
        << first_lost;
  }
}

TEST_P(SettledFrames, ACopyOfAStackIsNotChangedByLaterFrames) {
  Backend& backend = device().backend();
  const std::vector<float> ones(32 * 32, 1);
  const Plane<float> image = backend.Table(ones.data(), {32, 32});
  const DrizzleInput frame{{image, image, backend.Zeros<Flags>({32, 32})}};
  Accumulator live(backend, {}, true);
  live.Cover({0, 0, 32, 32});
  live.Add({&frame, 1});
  const Accumulator settled = live;
  live.Cover({0, 0, 32, 32});  // which takes the memory, before any colour is added to
  EXPECT_NE(live.weight().data(), settled.weight().data());
  live.Add({&frame, 1});
  EXPECT_FLOAT_EQ(backend.Download(settled.weight()).Get()(9, 9), 1);
  EXPECT_FLOAT_EQ(backend.Download(live.weight()).Get()(9, 9), 2);
}

TEST_P(SettledFrames, ASweepGivesTheSameFramesInBatchesAndWithLittleMemory) {
  NightRun run(device(), EventfulNight(simulator::NightKind::kNir, 13));
  const ChainContext context{device().backend(), run.library.masters(), run.observation.recipe()};
  const auto sweep_with = [&](const Sweep::Options& options) {
    std::vector<SweptFrame> records;
    for (const simulator::Exposure& exposure : run.night.science)
      records.push_back({run.night.Take(exposure).Stored()});
    records[9].stored.load = [] { return absl::DataLossError("it is damaged"); };
    std::vector<Image<float>> frames;
    for (Sweep sweep(context, records, {192, 176}, options); !sweep.done();) {
      for (const Reduction& frame : sweep.Next().frames)
        frames.push_back(context.backend.Download(frame.planes.science).Get());
    }
    return frames;
  };
  const std::vector<Image<float>> plain = sweep_with({});
  ASSERT_EQ(plain.size(), 12);
  for (const Sweep::Options& options : {Sweep::Options{.batch_size = 3}, {.most_pixels_to_wait = 0}})
    EXPECT_TRUE(std::ranges::equal(sweep_with(options), plain, HaveSameBits<float>));
}

}  // namespace
}  // namespace nightjar
