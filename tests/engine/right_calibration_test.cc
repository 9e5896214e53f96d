// Each light gets the calibrations that belong to it, or a warning.
#include "tests/engine/on_each_device.h"
#include "tests/engine/synthetic_frames.h"

namespace nightjar::synthetic {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Edit = std::function<void(FrameInfo&)>;

class RightCalibration : public OnEachDevice {};
NIGHTJAR_ON_EACH_DEVICE(RightCalibration);

constexpr Size kField{192, 160};
constexpr double kBiasLevel = 500;

// Vignetting, a slope across the frame, and the ring-shaped shadows of three motes that `dust` places.
Pixels Optics(double slope, int dust = 0) {
  std::vector<Point> motes;
  for (int k = 0; k < 3 && dust != 0; ++k)
    motes.push_back({96 + 70 * Pattern(k, 0, dust), 80 + 55 * Pattern(k, 1, dust)});
  return [=](int x, int y) {
    const double u = x / 96.0 - 1, v = y / 80.0 - 1;
    double response = (1 - (u * u + v * v) / 8) * (1 + slope * u);
    for (const Point mote : motes)
      response *= 1 - 0.05 * std::exp(-std::pow((std::hypot(x - mote.x, y - mote.y) - 7) / 5, 2));
    return response;
  };
}

// A detector with a bias and a dark, whose frames are timed in hours from the epoch.
class Camera : public Detector {
 public:
  explicit Camera(Device& device) : Detector(device) {
    Add(AsMaster(Take(FrameType::kBias, 0, Constant(0))));
    Add(AsMaster(Take(FrameType::kDark, 0, Constant(0))));
  }

  RawFrame Take(FrameType type, double hours, const Pixels& light, const Edit& edit = {}) {
    const bool unlit = type == FrameType::kBias || type == FrameType::kDark;
    const Pixels signal = unlit ? light : Noisy(light);
    RawFrame frame = FrameOf(
        type, 1, [&](int x, int y) { return kBiasLevel + signal(x, y); }, kField);
    frame.info.start = simulator::kEpoch + absl::Hours(hours), frame.info.filter = "R";
    if (edit) edit(frame.info);
    return frame;
  }

  void Flats(const std::string& name, int count, double hours, const Pixels& optics, const Edit& edit = {}) {
    for (int k = 0; k < count; ++k) {
      RawFrame flat = Take(
          FrameType::kFlat, hours + k / 100.0, [&](int x, int y) { return 2e4 * optics(x, y); }, edit);
      flat.info.name = name + std::to_string(k);
      Add(std::move(flat));
    }
  }

  RawFrame Light(double hours, const Pixels& optics, const Edit& edit = {},
                 const Pixels& sky = Constant(2000)) {
    return Take(
        FrameType::kScience, hours, [&](int x, int y) { return sky(x, y) * optics(x, y); }, edit);
  }
};

// The largest relative difference between blocks of 16 pixels.
double Unevenness(const Product& product) {
  std::vector<double> blocks(kField.area() / 256);
  for (int y = 0; y < kField.height; ++y) {
    for (int x = 0; x < kField.width; ++x)
      blocks[y / 16 * (kField.width / 16) + x / 16] += product.science(x, y);
  }
  return std::ranges::max(blocks) / std::ranges::min(blocks) - 1;
}

TEST_P(RightCalibration, HeadersKeepFlatsApart) {
  const Edit bare = [](FrameInfo& i) { i.filter = ""; };
  for (const auto& [ours, theirs, warning] : std::vector<std::tuple<Edit, Edit, std::string>>{
           {{}, [](FrameInfo& i) { i.filter = "r"; }, "has filter r, but the frame has R"},
           {[](FrameInfo& i) { i.filter = "i'"; }, [](FrameInfo& i) { i.filter = "I'"; }, "has filter I'"},
           {{}, bare, "the flat names no filter"},
           {bare, {}, "the frame names no filter"},
           {[](FrameInfo& i) { i.filter = "", i.possible_filter = "2"; },
            [](FrameInfo& i) { i.filter = "", i.possible_filter = "3"; }, "no flat for filter 2"},
           {[](FrameInfo& i) { i.rotator_angle = 359; }, [](FrameInfo& i) { i.rotator_angle = 90; },
            "rotator angle of 90"},
           {[](FrameInfo& i) { i.telescope = "A"; }, [](FrameInfo& i) { i.telescope = "B"; },
            "of telescope B"},
           {[](FrameInfo& i) { i.focal_length = 500; }, [](FrameInfo& i) { i.focal_length = 400; }, "400 mm"},
           {[](FrameInfo& i) { i.serial_number = "17"; }, [](FrameInfo& i) { i.serial_number = "18"; },
            "serial number 18"}}) {
    SCOPED_TRACE(warning);
    Camera camera(device());
    camera.Flats("theirs", 3, 1, Optics(-0.1), theirs);
    EXPECT_THAT(camera.Calibrate(camera.Light(1, Optics(0.1), ours)).history, HasLine(warning));
    camera.Flats("ours", 2, 3, Optics(0.1), ours);
    const Product product = camera.Calibrate(camera.Light(1, Optics(0.1), ours));
    EXPECT_LT(Unevenness(product), 0.01);
    EXPECT_THAT(product.history, testing::IsEmpty());
  }
}

TEST_P(RightCalibration, TwoTelescopesWithOneModelOfCameraKeepTheirDarks) {
  Detector detector(device());
  const auto dark_of = [](FrameType type, int rig) {
    RawFrame frame = FrameOf(type, 1, [=](int x, int y) { return 100 + 20 * Pattern(x, y, rig); });
    frame.info.telescope = rig == 1 ? "East" : "West";
    return frame;
  };
  for (const int rig : {1, 2, 2}) detector.Add(dark_of(FrameType::kDark, rig));
  for (const int rig : {1, 2})
    EXPECT_LT(WorstError(detector.Calibrate(dark_of(FrameType::kScience, rig)).science, Constant(0)), 1e-3);
}

TEST_P(RightCalibration, SmallDifferencesInHeadersRaiseNoAlarm) {
  Camera camera(device());
  camera.Flats("flat", 2, 0, Optics(0),
               [](FrameInfo& i) { i.filter = "HA", i.rotator_angle = 359.5, i.focal_length = 500; });
  const Edit light = [](FrameInfo& i) {
    i.filter = "Ha", i.rotator_angle = 0.5, i.focal_length = 507, i.telescope = "A";
  };
  EXPECT_THAT(camera.Calibrate(camera.Light(1, Optics(0), light)).history, testing::IsEmpty());
}

TEST_P(RightCalibration, TheNearestNightsFlatsWinOverMoreFrames) {
  for (const double hours : {9.0, -5.0}) {  // each morning, or each evening
    Camera camera(device());
    for (int night = 0; night < 3; ++night)
      camera.Flats("flat", 4 - night, 24 * night + hours, Optics(0.1 * night));
    for (int night = 0; night < 3; ++night)
      EXPECT_LT(Unevenness(camera.Calibrate(camera.Light(24 * night, Optics(0.1 * night)))), 0.01) << hours;
  }
}

// The sky has a slope of its own, which favours neither.
TEST_P(RightCalibration, TheFlatThatRemovesTheDustIsUsed) {
  const Pixels sky = [](int, int y) { return 1000 + y; };
  struct Case {
    double right_hours, wrong_hours;
    Pixels right, wrong;
  };
  for (const Case& c : {Case{8, -3, Optics(0, 1), Optics(0, 2)}, Case{-20, 4, Optics(0, 3), Optics(0)},
                        Case{72, 2, Optics(0), Optics(0, 4)}, Case{-2, 9, Optics(0, 5), Optics(0, 6)},
                        Case{9, -5, Optics(0.25), Optics(-0.25)}}) {
    Camera camera(device());
    camera.Flats("right", 2, c.right_hours, c.right);
    camera.Flats("wrong", 3, c.wrong_hours, c.wrong);
    for (const Product& product :
         camera.Reduce({camera.Light(0, c.right, {}, sky), camera.Light(0.1, c.right, {}, sky)})) {
      EXPECT_THAT(TextOf(product, "FLATCOR"), HasSubstr("2 frames from right0")) << c.right_hours;
      EXPECT_THAT(product.history, Not(HasLine("differs from it")));
    }
  }
}

TEST_P(RightCalibration, FlatsThatAgreeStayOneMaster) {
  Camera camera(device());
  camera.Flats("evening", 2, -3, Optics(0.008, 1));
  camera.Flats("morning", 2, 8, Optics(-0.008, 1));
  camera.Flats("tomorrow", 2, 21, Optics(0, 1));
  EXPECT_THAT(TextOf(camera.Reduce({camera.Light(0, Optics(0, 1))})[0], "FLATCOR"),
              HasSubstr("4 frames from evening0"));
}

TEST_P(RightCalibration, DustThatMovesDuringTheNightIsFollowed) {
  Camera camera(device());
  camera.Flats("evening", 2, -3, Optics(0, 1));
  camera.Flats("morning", 2, 8, Optics(0, 2));
  std::vector<RawFrame> lights(5);
  for (int k = 0; k < 5; ++k) lights[k] = camera.Light(k, Optics(0, k < 2 ? 1 : 2));
  const std::vector<Product> products = camera.Reduce(lights);
  for (int k = 0; k < 5; ++k) EXPECT_LT(Unevenness(products[k]), 0.01) << k;
}

TEST_P(RightCalibration, FlatsOfTwoUnnamedFiltersAreNotMerged) {
  Camera camera(device());
  const Edit bare = [](FrameInfo& i) { i.filter = ""; };
  camera.Flats("first", 3, 1, Optics(0, 1), bare);
  camera.Flats("second", 3, 1.03, Optics(0, 2), bare);
  for (const int dust : {1, 2}) {
    const Product product = camera.Reduce({camera.Light(0, Optics(0, dust))})[0];
    EXPECT_LT(Unevenness(product), 0.01);
    EXPECT_THAT(product.history, HasLine("the flat names no filter"));
  }
}

TEST_P(RightCalibration, WithoutSkyToJudgeByTheDoubtIsReported) {
  Camera camera(device());
  camera.Flats("evening", 2, -5, Optics(0, 1));
  camera.Flats("morning", 2, 6, Optics(0, 2));
  const Product product = camera.Reduce({camera.Light(0, Optics(0, 2), {}, Constant(0))})[0];
  EXPECT_THAT(TextOf(product, "FLATCOR"), HasSubstr("2 frames from evening0"));
  EXPECT_THAT(product.history, HasLine("(2 frames from morning0) differs from it"));
}

TEST_P(RightCalibration, ProductsDateTheirMastersAndNameOldOnes) {
  const auto day_of = [](int days) {
    return absl::FormatTime("%Y-%m-%d", simulator::kEpoch + absl::Hours(24 * days), absl::UTCTimeZone());
  };
  Camera camera(device());
  camera.Flats("flat", 1, 24 * 260, Optics(0));
  const Product old = camera.Calibrate(camera.Light(24 * 300, Optics(0)));
  EXPECT_THAT(TextOf(old, "DARKDATE"), testing::StartsWith(day_of(0)));
  EXPECT_THAT(TextOf(old, "FLATDATE"), testing::StartsWith(day_of(260)));
  EXPECT_THAT(old.history,
              AllOf(HasLine("(f0) is of " + day_of(0) + ", 300 days older"), HasLine("(f1) is of"),
                    HasLine("(flat0) is of " + day_of(260) + ", 40 days older")));
  EXPECT_THAT(camera.Calibrate(camera.Light(24 * 50, Optics(0))).history,
              testing::ElementsAre(HasSubstr("210 days newer")));
  camera.recipe.max_dark_age = camera.recipe.max_flat_age = 0;
  EXPECT_THAT(camera.Calibrate(camera.Light(24 * 300, Optics(0))).history, testing::IsEmpty());
}

TEST_P(RightCalibration, AMasterIsTurnedOnlyForLightsThatStateTheirRowOrder) {
  const Pixels dark = [](int x, int y) { return 100 + 50 * Pattern(x, y); };
  const Pixels flat = [](int x, int y) { return (x + y) % 4 == 0 ? 1 : 1 + 0.1 * Pattern(x, y, 1); };
  const auto stored = [](RawFrame frame, RowOrder order) {
    frame.info.row_order = order, frame.amplifiers[0].flip_y = order == RowOrder::kTopDown;
    return frame;
  };
  Detector detector(device());
  detector.Add(stored(AsMaster(FrameOf(FrameType::kDark, 1, dark)), RowOrder::kTopDown));
  detector.Add(stored(AsMaster(FrameOf(FrameType::kFlat, 1, flat)), RowOrder::kTopDown));
  for (const RowOrder order : {RowOrder::kUnstated, RowOrder::kTopDown, RowOrder::kBottomUp}) {
    const RawFrame light = FrameOf(FrameType::kScience, 1, [&](int x, int y) {
      const int row = order == RowOrder::kBottomUp ? kSize.height - 1 - y : y;
      return dark(x, row) + 1000 * flat(x, row);
    });
    EXPECT_LT(WorstError(detector.Calibrate(stored(light, order)).science, Constant(1000)), 0.01);
  }
  detector.Add(stored(FrameOf(FrameType::kBias, 0, Constant(10)), RowOrder::kTopDown));
  EXPECT_THAT(detector.Calibrate(FrameOf(FrameType::kScience, 1, dark)).history,
              HasLine("is TOP-DOWN, but the frame has no ROWORDER"));
}

// The last 12 columns are declared to be overscan, and get `leak` of the light.
RawFrame WithStrip(Detector& detector, FrameType type, double light, double leak, double level) {
  const Pixels optics = Optics(0.1);
  const Pixels signal =
      detector.Noisy([&](int x, int y) { return light * (x < kField.width ? optics(x, y) : leak); });
  RawFrame frame = FrameOf(type, 1, [&](int x, int y) { return level + signal(x, y); },
                           {kField.width + 12, kField.height});
  frame.info.width = frame.amplifiers[0].data.width = kField.width;
  frame.amplifiers[0].overscan = {kField.width, 0, 12, kField.height};
  return frame;
}

TEST_P(RightCalibration, ALitOverscanIsNotSubtractedButADriftingOneIs) {
  for (const double leak : {0.0, 0.04, 0.7}) {
    for (const FrameType unlit : {FrameType::kBias, FrameType::kDark}) {
      SCOPED_TRACE(leak);
      Detector detector(device());
      detector.recipe.overscan_method =
          unlit == FrameType::kBias ? OverscanMethod::kMean : OverscanMethod::kRows;
      const double drift = leak == 0 ? 300 : 0;
      for (int k = 0; k < 2; ++k) {
        detector.Add(WithStrip(detector, unlit, 0, leak, kBiasLevel));
        detector.Add(WithStrip(detector, FrameType::kFlat, 2e4, leak, kBiasLevel + drift));
      }
      const Product product =
          detector.Calibrate(WithStrip(detector, FrameType::kScience, 3000, leak, kBiasLevel + 2 * drift));
      EXPECT_LT(Unevenness(product), 0.01);
      EXPECT_NEAR(product.science(96, 80), 3000 * 0.92, 150);
      EXPECT_EQ(testing::Value(product.history, HasLine("light falls on")), leak > 0);
      EXPECT_THAT(product.history, Not(HasLine("gain")));
    }
  }
}

TEST_P(RightCalibration, ALitOverscanIsReportedWithoutBiasesToo) {
  Detector detector(device());
  detector.Add(WithStrip(detector, FrameType::kFlat, 2e4, 0.1, kBiasLevel));
  EXPECT_THAT(detector.Calibrate(WithStrip(detector, FrameType::kScience, 100, 0.1, kBiasLevel)).history,
              HasLine("overscan.method=off"));
}

TEST_P(RightCalibration, TheSkyCorrectsADomesIllumination) {
  const Pixels optics = Optics(0, 1);
  const Pixels dome = [&](int x, int y) {
    return optics(x, y) * (1 + 0.05 * std::cos(x / 70.0) + y / 3000.0);
  };
  Camera camera(device());
  camera.Flats("dome", 2, -3, dome);
  std::vector<RawFrame> lights = {camera.Light(0, optics)};
  for (int k = 1; k < 4; ++k) {
    const Pixels with_galaxy = [k](int x, int y) {
      return 2000 + 900 * std::exp(-std::hypot(x - 50 - 9 * k, y - 70) / 5);
    };
    lights.push_back(camera.Light(k / 10.0, optics, {}, with_galaxy));
  }
  EXPECT_GT(Unevenness(camera.Reduce(lights)[0]), 0.1);
  camera.recipe.illumination = true;
  const Product corrected = camera.Reduce(lights)[0];
  EXPECT_LT(Unevenness(corrected), 0.012);
  EXPECT_THAT(
      camera.Reduce({camera.Light(0, optics, {}, [](int x, int) { return 2000 + 5 * x; })})[0].history,
      HasLine("turn flat.illumination off"));
  const Pixels with_wide_disc = [](int x, int y) {
    return 2000 + 300 * std::exp(-std::hypot(x - 96, y - 80) / 40);
  };
  EXPECT_THAT(camera.Reduce({camera.Light(0, dome, {}, with_wide_disc)})[0].history, HasLine("has a hump"));
  EXPECT_THAT(corrected.history, HasLine("illumination from the sky of 4 frames"));
  EXPECT_THAT(camera.Reduce({camera.Light(0, optics, {}, Constant(0))}).back().history,
              HasLine("the illumination is not corrected: the sky is too faint"));
}

}  // namespace
}  // namespace nightjar::synthetic
