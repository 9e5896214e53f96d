// Skies that a mesh or a running median alone gets wrong: wide objects, dithers of few positions, and patches
// that change with time.
#include <gmock/gmock.h>

#include <numbers>

#include "client/cli/simulator/random.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/recipe/layers.h"
#include "pipeline/statistics/fitting.h"
#include "tests/engine/night_run.h"
#include "tests/engine/on_each_device.h"

namespace nightjar {
namespace {

class HardSky : public OnEachDevice {
 protected:
  static constexpr int kSide = 512;
  using Light = std::function<double(Point)>;                     // ADU/s
  using Glow = std::function<double(int frame, Point detector)>;  // the same

  void Begin(simulator::NightKind kind, int frames, double dither, int side = kSide) {
    const simulator::NightOptions options{
        .kind = kind,
        .width = side,
        .height = side,
        .frames = frames,
        .calibration_frames = 3,
        .dither = dither,
        .steady = true,
        .scene = {.stars_per_megapixel = 150, .galaxies_per_megapixel = 0, .separation = 20}};
    simulator::CameraOptions camera = simulator::CameraFor(options);
    camera.linearity.clear(), camera.distortion = nullptr;
    run_.reset();
    night_.emplace(simulator::MakeNight(options, camera));
    recipe_ = RecipeFor(*night_);
    const simulator::Exposure& first = night_->science[0];
    sky_ = first.sky;
    noise_ = std::hypot(std::sqrt(sky_ * first.seconds / camera.gain), camera.read_noise / camera.gain) /
             first.seconds;
  }

  void DropFlats() {
    std::erase_if(night_->calibrations, [](const auto& frame) { return frame.type == FrameType::kFlat; });
  }

  // With `object` on the sky and `glow` on the detector, each with its photon noise.
  StoredFrame Expose(int index, const Light& object, const Glow& glow) const {
    const simulator::Exposure& exposure = night_->science[index];
    const simulator::Frame frame = night_->Take(exposure);
    const Image<float>& flat = night_->camera.flat();
    simulator::Random random(5, index);
    for (int y = 0; y < flat.height && (object || glow); ++y) {
      for (int x = 0; x < flat.width; ++x) {
        const Point pixel{static_cast<double>(x), static_cast<double>(y)};
        const double adu = flat(x, y) * exposure.seconds *
                           ((object ? object(frame.to_scene(pixel)) : 0) + (glow ? glow(index, pixel) : 0));
        const double noisy =
            random.Normal(adu, std::sqrt(std::max(adu, 0.0) / night_->camera.options().gain));
        frame.pixels(x, y) =
            static_cast<std::uint16_t>(std::clamp(frame.pixels(x, y) + noisy + 0.5, 0.0, 6e4));
      }
    }
    return frame.Stored();
  }

  void Finish(const Light& object = {}, const Glow& glow = {}) {
    run_.reset();
    NightRun& run = run_.emplace(device(), *night_, recipe_);
    for (int k = 0; k < std::ssize(night_->science); ++k) run.observation.Enlist(Expose(k, object, glow));
    stack_ = run.Finish();
    EXPECT_EQ(stack_.summary.frames, std::ssize(night_->science));
  }

  // What the stack holds beyond the truth, in ADU/s: the median in each block of the first frame's scene.
  std::vector<double> Errors(const Light& object = {}, int block = 32) const {
    const Affine to_scene = night_->camera.ViewOf(night_->science[0]).to_scene;
    const int side = night_->camera.options().width;
    std::vector<double> errors;
    for (int bottom = 16; bottom + block <= side - 16; bottom += block) {
      for (int left = 16; left + block <= side - 16; left += block) {
        std::vector<double> values;
        for (int y = bottom; y < bottom + block; ++y) {
          for (int x = left; x < left + block; ++x) {
            values.push_back(
                stack_.product.science(x - stack_.summary.bounds.x, y - stack_.summary.bounds.y) -
                (object ? object(to_scene({1.0 * x, 1.0 * y})) : 0));
          }
        }
        errors.push_back(Median(values));
      }
    }
    return errors;
  }

  // Stars raise a few blocks, so this is the 98th percentile, in units of one frame's noise.
  double WorstError(const Light& object = {}) const {
    std::vector<double> errors = Errors(object);
    for (double& error : errors) error = std::abs(error) / noise_;
    return Quantile(errors, 0.98);
  }

  // The share of an object's light within `radius` that the stack holds.
  double Kept(const Light& object, Point centre, double radius) const {
    double truth = 0;
    for (int y = -kSide; y <= kSide; ++y) {
      for (int x = -kSide; x <= kSide; ++x)
        truth += std::hypot(x, y) <= radius ? object({centre.x + x, centre.y + y}) : 0;
    }
    for (const simulator::Star& star : night_->scene.stars)
      truth += Distance(star.position, centre) < radius ? star.flux : 0;
    const Point at = run_->InProduct(centre, stack_.summary);
    const Image<float>& science = stack_.product.science;
    double sum = 0;
    for (int y = 0; y < science.height; ++y) {
      for (int x = 0; x < science.width; ++x)
        sum += std::hypot(x - at.x, y - at.y) <= radius ? Or(science(x, y), 0.f) : 0;
    }
    return sum / truth;
  }

  Light Disc(Point centre, double scale, double axis_ratio = 1) const {
    return [=, peak = 50 * noise_](Point p) {
      const double dx = p.x - centre.x, dy = p.y - centre.y;
      return peak * std::exp(-std::hypot(0.8 * dx + 0.6 * dy, (0.8 * dy - 0.6 * dx) / axis_ratio) / scale);
    };
  }

  static double Hump(Point p, Point centre, double sigma) {
    return std::exp(-0.5 * std::pow(Distance(p, centre) / sigma, 2));
  }

  bool Says(const std::string& part) const {
    return std::any_of(stack_.summary.warnings.begin(), stack_.summary.warnings.end(),
                       [&](const std::string& warning) { return warning.find(part) != std::string::npos; });
  }

  std::optional<simulator::Night> night_;
  Recipe recipe_;
  double sky_ = 0, noise_ = 0;  // ADU/s in one frame
  std::optional<NightRun> run_;
  FinishedStack stack_;
};
NIGHTJAR_ON_EACH_DEVICE(HardSky);

constexpr auto kOptical = simulator::NightKind::kCcd, kInfrared = simulator::NightKind::kNir;

TEST_P(HardSky, WideDiscsKeepTheirLightUnderAGradient) {
  struct Case {
    Point centre;
    double scale, axis_ratio, dither;
  };
  for (const Case& one :
       {Case{{256, 256}, 64, 1, 8}, Case{{256, 256}, 64, 1, 0}, Case{{250, 260}, 70, 0.3, 8},
        Case{{150, 330}, 55, 0.8, 8}, Case{{300, 240}, 32, 1, 8}}) {
    SCOPED_TRACE(testing::Message() << one.scale << " px, " << one.axis_ratio << ", " << one.dither);
    Begin(kOptical, 4, one.dither);
    for (int k = 0; k < 4; ++k) night_->science[k].sky_gradient = {0.1 + 0.05 * k, -0.1};
    recipe_.sky_mesh = 64;
    const Light disc = Disc(one.centre, one.scale, one.axis_ratio);
    Finish(disc);
    EXPECT_NEAR(Kept(disc, one.centre, 2 * one.scale), 1, 0.02);
    EXPECT_LT(WorstError(disc), 0.4);
    EXPECT_THAT(stack_.summary.warnings, testing::IsEmpty());
  }
}

TEST_P(HardSky, AWideDiscKeepsItsLightLive) {
  Begin(kOptical, 3, 8);
  const Light disc = Disc({256, 256}, 64);
  NightRun& run = run_.emplace(device(), *night_, recipe_);
  for (int k = 0; k < 3; ++k) EXPECT_EQ(run.AddLive(Expose(k, disc, {})).status, FrameStatus::kStacked);
  stack_ = {run.observation.DownloadStack().value(), run.observation.summary()};
  EXPECT_NEAR(Kept(disc, {256, 256}, 128), 1, 0.02);
}

TEST_P(HardSky, AWideDiscKeepsItsLightWithOffSourceSky) {
  Begin(kInfrared, 4, 10);
  const Light disc = Disc({256, 256}, 64);
  NightRun& run = run_.emplace(device(), *night_, recipe_);
  const simulator::Scene elsewhere = simulator::RandomScene(kSide, kSide, 99);
  for (int k = 0; k < 4; ++k) {
    simulator::Exposure sky = night_->science[k];
    sky.type = FrameType::kSky, sky.number += 1000, sky.start += absl::Seconds(1);
    run.AddCalibration(night_->camera.Expose(elsewhere, sky).Stored());
    run.observation.Enlist(Expose(k, disc, {}));
  }
  stack_ = run.Finish();
  EXPECT_NEAR(Kept(disc, {256, 256}, 128), 1, 0.03);
}

TEST_P(HardSky, AFlatToppedDiscLikeTheMoonKeepsItsLight) {
  for (const double radius : {120.0, 215.0}) {
    Begin(kOptical, 4, 8);
    const Light moon = [&](Point p) {
      return 100 * noise_ * (1 + 0.2 * std::sin(p.x / 23) * std::cos(p.y / 31)) /
             (1 + std::exp((Distance(p, {260, 250}) - radius) / 2));
    };
    Finish(moon);
    EXPECT_NEAR(Kept(moon, {260, 250}, radius + 15), 1, 0.01) << radius;
    EXPECT_FALSE(Says("no sky"));
  }
}

TEST_P(HardSky, ANebulaThatFillsTheFrameKeepsItsShapeAndIsReported) {
  Begin(kOptical, 4, 8);
  const Light nebula = [&](Point p) {
    return 10 * noise_ *
           std::exp(std::sin(p.x / 37 + 1) * std::cos(p.y / 45) + 0.4 * std::sin((p.x + p.y) / 29));
  };
  Finish(nebula);
  EXPECT_TRUE(Says("no sky to measure"));
  const std::vector<double> errors = Errors(nebula);
  EXPECT_LT(RobustSigma(errors, Median(errors)), noise_);  // the nebula's own is 6 times that
}

TEST_P(HardSky, VignettingAndTwilightStillComeOff) {
  for (const double dither : {0.0, 8.0}) {
    Begin(kOptical, 4, dither);
    DropFlats();
    recipe_.sky_mesh = 64;
    for (int k = 0; k < 4; ++k) night_->science[k].sky_gradient = {0.1 * k, 0.2};
    // The cos^4 law, down to 55% in the corners.
    Finish({}, [&](int, Point p) {
      return sky_ * (std::pow(1 + std::pow(Distance(p, {270, 240}) / 610, 2), -2) - 1);
    });
    EXPECT_LT(WorstError() * noise_, 0.02 * sky_) << dither;
    EXPECT_FALSE(Says("no sky") || Says("glow") || Says("wide object"));
  }
}

TEST_P(HardSky, AWideDiscKeepsItsLightWithoutAFlat) {
  Begin(kOptical, 4, 8);
  DropFlats();
  const Light disc = Disc({256, 256}, 45);
  Finish(disc, [&](int, Point p) { return -0.2 * sky_ * std::pow(Distance(p, {256, 256}) / 362, 2); });
  const double response = Median(ValuesIn(night_->camera.flat(), {206, 206, 100, 100}));
  EXPECT_NEAR(Kept(disc, {256, 256}, 90) / response, 1, 0.06);
  EXPECT_TRUE(Says("vignetting cannot be told"));
}

TEST_P(HardSky, AHumpThatKeepsStillOnTheDetectorIsSky) {
  Begin(kOptical, 4, 12);
  recipe_.sky_mesh = 64;
  const Glow hump = [&](int, Point p) { return 0.1 * sky_ * Hump(p, {256, 256}, 110); };
  recipe_.sky_model = SkyModel::kMesh;
  Finish({}, hump);
  const std::vector<double> by_mesh = Errors();
  recipe_.sky_model = SkyModel::kAuto;
  Finish({}, hump);
  EXPECT_EQ(Errors(), by_mesh);
}

TEST_P(HardSky, AFaintHumpWithoutADitherIsReported) {
  Begin(kOptical, 4, 0);
  for (simulator::Exposure& exposure : night_->science) exposure.shift = {}, exposure.rotation = 0;
  const Light faint = [&](Point p) { return 0.04 * sky_ * Hump(p, {256, 256}, 80); };
  Finish(faint);
  EXPECT_TRUE(Says("not dithered enough"));
  recipe_.sky_model = SkyModel::kPlane;
  Finish(faint);
  EXPECT_LT(WorstError(faint), 0.15);
}

TEST_P(HardSky, AConstantLeavesTheGradient) {
  Begin(kOptical, 3, 0);
  for (simulator::Exposure& exposure : night_->science) exposure.sky_gradient = {};
  recipe_.sky_model = SkyModel::kConstant;
  const Light slope = [&](Point p) { return 4 * noise_ * (p.x - 255.5) / kSide; };
  Finish(slope);
  EXPECT_LT(WorstError(slope), 0.15);
}

TEST_P(HardSky, MaskedRegionsAreNotSky) {
  // Brightest at the edge, and not dithered: nothing else could tell it from an amplifier's glow.
  for (const Numbers& region :
       {Numbers{0, 256, 200}, Numbers{-50, 50, 200, 460}, Numbers{0, 256, 220, 200, 90}}) {
    Begin(kOptical, 3, 0);
    for (simulator::Exposure& exposure : night_->science) exposure.shift = {}, exposure.rotation = 0;
    const Light cloud = [&](Point p) { return 5 * noise_ * Hump(p, {0, 256}, 55); };
    recipe_.sky_mesh = 64, recipe_.sky_mask = {region};
    Finish(cloud);
    EXPECT_LT(WorstError(cloud), 0.25) << region.size();
  }
  recipe_.sky_mask = {{256, 256, 1000}};
  Finish();
  EXPECT_TRUE(Says("sky.mask leaves no sky"));
  EXPECT_LT(WorstError(), 0.2);
}

TEST(SkyMask, OnlyCirclesBoxesAndEllipsesAreTaken) {
  EXPECT_TRUE(ResolveRecipe("sky.mask = [[1, 2, 3], [1, 2, 3, 4], [1, 2, 3, 4, -5]]").ok());
  for (const std::string region : {"[]", "[1, 2]", "[1, 2, 0]", "[5, 5, 4, 9]", "[1, 2, 3, 0, 5]"})
    EXPECT_FALSE(ResolveRecipe("sky.mask = [" + region + "]").ok()) << region;
}

TEST_P(HardSky, TwoAndThreePositionsGiveASkyWithoutGhosts) {
  const std::array<Point, 3> positions = {Point{0, 0}, Point{40, 14}, Point{-6, 45}};
  for (const std::string pattern : {"AB", "ABA", "ABBA", "ABC", "AABB", "ABABABAB", "ABCABC"}) {
    SCOPED_TRACE(pattern);
    Begin(kInfrared, static_cast<int>(pattern.size()), 0, 384);
    for (std::size_t k = 0; k < pattern.size(); ++k) {
      simulator::Exposure& exposure = night_->science[k];
      exposure.shift = positions[pattern[k] - 'A'], exposure.fwhm = 3 + 0.4 * static_cast<double>(k % 3);
      if (pattern.size() % 2 == 1) exposure.wcs_error.reset();
    }
    std::vector<simulator::Star>& stars = night_->scene.stars;
    stars.clear();
    for (int row = 0; row < 3; ++row) {
      for (int column = 0; column < 3; ++column) {
        stars.push_back({{95.3 + 100 * column + 7 * row, 90.6 + 105 * row + 4 * column * column},
                         noise_ * (500 + 400 * (3 * row + column))});
      }
    }
    Finish();
    EXPECT_FALSE(Says("too few"));
    const auto sum = [&](Point at) {
      const Point centre = run_->InProduct(at, stack_.summary);
      double total = 0;
      for (const double value : ValuesIn(stack_.product.science, {static_cast<int>(centre.x) - 8,
                                                                  static_cast<int>(centre.y) - 8, 18, 18}))
        total += value;
      return total;
    };
    double measured = 0, ghosts = 0, truth = 0;
    for (const simulator::Star& star : stars) {
      const Point at = star.position, nod = positions[1];
      measured += sum(at), truth += star.flux;
      ghosts += (sum({at.x + nod.x, at.y + nod.y}) + sum({at.x - nod.x, at.y - nod.y})) / 2;
    }
    EXPECT_NEAR(measured / truth, 0.99, 0.025);  // the rest is in the wings
    EXPECT_NEAR(ghosts / truth, 0, 0.012);

    std::vector<double> sigmas;
    int holes = 0;
    for (int y = 60; y < 360; ++y) {
      for (int x = 60; x < 360; ++x) {
        sigmas.push_back(stack_.product.science(x, y) / std::sqrt(stack_.product.variance(x, y)));
        holes += std::isnan(sigmas.back()) ? 1 : 0;
      }
    }
    EXPECT_NEAR(RobustSigma(sigmas, 0), 1, 0.07);  // with the fringes left in, it is far more
    EXPECT_GT(Quantile(sigmas, 0), -5.5);
    EXPECT_LT(holes, 30);
  }
}

TEST_P(HardSky, ACrowdsNegativeImagesAreNotTakenForCloud) {
  Begin(kInfrared, 8, 0, 384);
  for (int k = 0; k < 8; ++k) night_->science[k].shift = {(k + 1) / 2 % 2 * 30.0, 0};
  night_->science[5].transparency = 0.7;
  simulator::Random random(1, 0);
  night_->scene.stars.clear();
  for (int k = 0; k < 600; ++k) {
    night_->scene.stars.push_back(
        {{random.Uniform(0, 384), random.Uniform(0, 384)}, noise_ * 130 * std::exp(random.Uniform(0, 3))});
  }
  Finish();
  ASSERT_EQ(stack_.frames.size(), 8u);
  const auto transparency = [&](int k) { return stack_.frames[k].quality.transparency; };
  // One frame's figure at the second position has an error of about 3%, but no bias.
  EXPECT_NEAR((transparency(0) + transparency(3) + transparency(4) + transparency(7)) / 4, 1, 0.01);
  EXPECT_NEAR((transparency(1) + transparency(2) + transparency(6)) / 3, 1, 0.02);
  EXPECT_NEAR(transparency(5), 0.7, 0.025);
  EXPECT_TRUE(Says("negative images"));
}

TEST_P(HardSky, AnObjectWiderThanTheNodIsReported) {
  Begin(kInfrared, 4, 0, 384);
  for (int k = 0; k < 4; ++k) night_->science[k].shift = {(k + 1) / 2 % 2 * 25.0, 0};
  Finish();
  EXPECT_FALSE(Says("wider than the dither"));
  Finish(Disc({190, 190}, 16));
  EXPECT_TRUE(Says("wider than the dither of 25 px"));
}

TEST_P(HardSky, APlaneAfterARunningSkyLeavesASkyOfZero) {
  Begin(kInfrared, 5, 24);
  recipe_.sky_model = SkyModel::kPlane;
  Finish();
  EXPECT_NEAR(Median(Errors()) / noise_, 0, 0.04);
}

TEST_P(HardSky, FramesThatMerelyDriftAreNotSubtractedFromEachOther) {
  Begin(kInfrared, 3, 0, 256);
  for (int k = 0; k < 3; ++k) night_->science[k].shift = {3.0 * k, 0};
  Finish();
  EXPECT_TRUE(Says("too few dithered frames"));
}

TEST_P(HardSky, AChangingPatchLeavesNoGlow) {
  const std::vector<std::function<double(int)>> histories = {
      [](int k) { return k / 8.0; }, [](int k) { return 1 - std::pow(k / 4.0 - 1, 2); },
      [](int k) { return std::exp(-k / 2.0); }, [](int k) { return simulator::Random(3, k).Uniform(); }};
  for (std::size_t n = 0; n < histories.size(); ++n) {
    SCOPED_TRACE(n);
    Begin(kInfrared, n == 1 ? 14 : 9, n % 2 == 0 ? 12 : 24, 640);
    const Point centre{390, 260};
    std::erase_if(night_->scene.stars,
                  [&](const auto& star) { return Distance(star.position, centre) < 40; });
    night_->scene.stars.push_back({centre, 1500 * noise_});
    Finish({}, [&](int k, Point p) {
      return 6 * noise_ * histories[n](k) * Hump(p, {400, 250}, n < 2 ? 45 : 60);
    });
    EXPECT_LT(WorstError(), 0.15);
    EXPECT_NEAR(Kept([](Point) { return 0.0; }, centre, 10), 1, 0.04);
    EXPECT_TRUE(Says("changes with time"));
  }
}

TEST_P(HardSky, AGalaxyUnderAChangingSkyIsNoPatch) {
  Begin(kInfrared, 9, 30, 640);
  for (int k = 0; k < 9; ++k)
    night_->science[k].sky *= 1 + 0.02 * k, night_->science[k].transparency = 1 - 0.1 * (k % 3);
  night_->scene.galaxies = {{{320, 320}, 20 * noise_ * 2 * std::numbers::pi * 25 * 25, 25}};
  Finish();
  EXPECT_FALSE(Says("changes with time"));
}

}  // namespace
}  // namespace nightjar
