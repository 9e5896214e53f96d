#include <gtest/gtest.h>

#include "pipeline/frame/flags.h"
#include "pipeline/photometry/detection.h"
#include "pipeline/photometry/field_calibration.h"
#include "pipeline/photometry/star.h"
#include "tests/photometry/field.h"

namespace nightjar::photometry {
namespace {

constexpr Point kCentre{180.3, 179.6};

TEST(Star, IsFoundAndMeasuredOnASky) {
  const Cutout field = MakeField({{kCentre, 20000}}, {.fwhm = 5, .sky = 300, .noise = 1});
  const Point centre = Centroid(field, FindPeak(field, {186, 175}, 10, 5), 5);
  EXPECT_NEAR(centre.x, kCentre.x, 0.02);
  EXPECT_NEAR(centre.y, kCentre.y, 0.02);
  EXPECT_NEAR(MeasureFlux(field, centre, 5).flux, 0.98 * 20000, 200);
  for (const double guess : {3.0, 5.0, 9.0}) {
    EXPECT_NEAR(MeasureProfile(field, centre, guess).fit.fwhm, 5.05, 0.15) << guess;  // pixels widen it by 1%
  }
}

TEST(Star, SurvivesADeadPixelButNotAHole) {
  const Cutout field = MakeField({{kCentre, 20000}});
  const double whole = MeasureFlux(field, kCentre, 3).flux;
  field.pixels(182, 180) = NAN;
  EXPECT_NEAR(MeasureFlux(field, kCentre, 3).flux, whole, 0.01 * whole);
  field.pixels(183, 180) = field.pixels(182, 181) = NAN;
  EXPECT_TRUE(std::isnan(MeasureFlux(field, kCentre, 3).flux));
}

// Each faint star has a bright one in its ring of sky, which raises the ring's median.
TEST(Star, LosesNoLightToItsNeighbours) {
  constexpr int kRepeats = 400;
  constexpr double kFlux = 150;
  const Point centre{30.3, 29.8};
  double alone = 0, crowded = 0;
  for (int k = 0; k < kRepeats; ++k) {
    const Point neighbour{centre.x + 17 * std::cos(k), centre.y + 17 * std::sin(k)};
    const FieldOptions options{.side = 60, .sky = 50, .noise = 1, .seed = std::uint64_t(k)};
    alone += MeasureFlux(MakeField({{centre, kFlux}}, options), centre, 3).flux / kRepeats;
    crowded +=
        MeasureFlux(MakeField({{centre, kFlux}, {neighbour, 2000}}, options), centre, 3).flux / kRepeats;
  }
  EXPECT_NEAR(alone / kFlux, 0.98, 0.015);
  EXPECT_NEAR(crowded / kFlux, 0.98, 0.02);
}

// A shift by half a pixel each way, as drizzling makes.
Cutout Smeared(const Cutout& f) {
  return MapPixels(f, [&](int x, int y) {
    return (f.At(x, y) + f.At(x + 1, y) + f.At(x, y + 1) + f.At(x + 1, y + 1)) / 4;
  });
}

TEST(Detection, NoiseIsTheScatterOfRepeatsWhenPixelsAreCorrelated) {
  constexpr int kRepeats = 300;
  double squares = 0, noise = 0;
  for (int seed = 0; seed < kRepeats; ++seed) {
    const Cutout field =
        Smeared(MakeField({}, {.side = 90, .sky = 50, .noise = 4, .seed = std::uint64_t(seed)}));
    const Detection found = Detect({field}, {45.2, 44.7}, 3);
    squares += found.flux * found.flux, noise += found.noise / kRepeats;
  }
  EXPECT_NEAR(noise / std::sqrt(squares / kRepeats), 1, 0.1);
  const double from_pixel_variances = 2 * std::sqrt(Aperture({}, DetectionRadius(3)).area());
  EXPECT_GT(noise, 1.5 * from_pixel_variances);
}

TEST(Detection, NoiseIgnoresStarsAndSkyGradients) {
  const double empty = Detect({MakeField({}, {.noise = 2})}, kCentre, 3).noise;
  const Cutout stars = MakeField(simulator::RandomScene(360, 360, 3).stars, {.noise = 2});
  const Cutout tilted = MapPixels(stars, [&](int x, int y) { return stars.At(x, y) + 0.01 * x; });
  EXPECT_NEAR(Detect({tilted}, kCentre, 3).noise / empty, 1, 0.06);
}

TEST(Detection, NoiseIsThatOfTheSourcesOwnDepth) {
  const Cutout even = MakeField({}, {.noise = 2});
  const Cutout weight = MapPixels(even, [](int x, int) { return x < 200 ? 1 : 4; });
  const Cutout uneven =
      MapPixels(even, [&](int x, int y) { return even.At(x, y) / std::sqrt(weight.At(x, y)); });
  const double expected = Detect({even}, kCentre, 3).noise;
  EXPECT_NEAR(Detect({uneven, weight}, kCentre, 3).noise / expected, 1, 0.03);
  EXPECT_NEAR(Detect({uneven, weight}, {260.3, 179.6}, 3).noise / expected, 0.5, 0.03);
}

TEST(Detection, ABrightStarAddsItsOwnPhotons) {
  const Cutout light = MakeField({{kCentre, 1e5}});
  const Cutout variance = MapPixels(light, [&](int x, int y) { return 4 + light.At(x, y); });
  const Detection found = Detect({MakeField({{kCentre, 1e5}}, {.noise = 2}), {}, variance}, kCentre, 3);
  EXPECT_NEAR(found.snr() / std::sqrt(found.flux), 1, 0.2);
}

TEST(Detection, IsUndefinedOffTheField) {
  EXPECT_TRUE(std::isnan(Detect({MakeField({}, {.noise = 2})}, {-20, 100}, 3).snr()));
}

TEST(Calibration, AMagnitudeGivesTheZeroPoint) {
  FieldCalibration calibration;
  EXPECT_FALSE(calibration.SetMagnitude(-5, 12).ok());
  EXPECT_FALSE(calibration.SetMagnitude(100, NAN).ok());
  ASSERT_TRUE(calibration.SetMagnitude(1000, 15).ok());
  EXPECT_NEAR(MagnitudeOf(10, calibration.zero_point()), 20, 1e-12);
}

TEST(Calibration, OneStarCorrectsThePointing) {
  for (const SkyPosition pointing : {SkyPosition{150, 2}, {0.002, -60}, {40, 88}}) {
    const Wcs truth{pointing, {-1e-4, 2e-5, 0.01, 2e-5, 1e-4, -0.02}};
    Wcs header = truth;
    header.tangent_point = {std::fmod(pointing.ra + 359.99, 360), pointing.dec - 0.005};
    FieldCalibration calibration;
    EXPECT_FALSE(calibration.SetPosition(header, kCentre, {200, -20}).ok());
    ASSERT_TRUE(calibration.SetPosition(header, kCentre, truth.ToSky(kCentre)).ok());
    EXPECT_LT(
        3600 * SeparationInDegrees(calibration.Correct(header)->ToSky({2000, 0}), truth.ToSky({2000, 0})),
        0.01);
    EXPECT_NEAR(calibration.Offset(header)->y, 18, 0.05);
  }
}

TEST(Calibration, ThreeStarsMakeAWcs) {
  const Wcs truth{{210, 35}, {1e-4, 5e-5, 0, -5e-5, 1e-4, 0}};
  FieldCalibration calibration;
  const auto identify = [&](Point pixel) {
    return calibration.SetPosition({}, pixel, truth.ToSky(pixel)).ok();
  };
  ASSERT_TRUE(identify({10, 10}) && identify({400, 30}));
  EXPECT_FALSE(calibration.Correct({}));
  EXPECT_FALSE(identify({205, 20}));
  ASSERT_TRUE(identify({150, 380}));
  EXPECT_LT(3600 * SeparationInDegrees(calibration.Correct({})->ToSky({500, 500}), truth.ToSky({500, 500})),
            0.01);
}

}  // namespace
}  // namespace nightjar::photometry
