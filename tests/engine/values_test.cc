// What the numbers in a file mean: ceilings, scales, units, earlier calibration, gain and coadds. Each frame
// goes through the reader, as a camera's would.
#include "pipeline/instrument/reader.h"
#include "pipeline/products/unit_power.h"
#include "tests/engine/on_each_device.h"
#include "tests/engine/synthetic_frames.h"

namespace nightjar::synthetic {
namespace {

using testing::IsEmpty;

class Values : public OnEachDevice {};
NIGHTJAR_ON_EACH_DEVICE(Values);

using HeaderCards = std::vector<std::string>;

// Its light is in e/s, and the truth is that divided by the gain.
struct ModelCamera {
  static constexpr double kSky = 20, kSeconds = 30, kCurrent = 0.5;

  HeaderCards cards;
  double gain = 1, read_noise = 6;  // e/ADU of the converter, and e
  double bias = 200, ceiling = 65535;
  double factor = 1;  // by which the driver multiplies
  PixelType type = PixelType::kUint16;
  Size size{96, 96};
  simulator::Random random{5};

  static double Flat(int x, int y) { return (x + y) % 8 == 0 ? 1 : 1 + 0.1 * Pattern(x, y, 3); }
  // A star that fills nine pixels' wells in any camera.
  static bool InStar(int x, int y) { return std::abs(x - 41) <= 1 && std::abs(y - 50) <= 1; }
  static double SkyWithStar(int x, int y) { return InStar(x, y) ? 1e5 : kSky; }

  double Adu(double electrons) {
    return random.Normal(electrons, std::sqrt(electrons + read_noise * read_noise)) / gain;
  }

  RawFrame Save(const std::string& kind, double seconds, const Pixels& pixels, HeaderCards more = {}) const {
    more.insert(more.end(), cards.begin(), cards.end());
    more.insert(more.end(), {"IMAGETYP= '" + kind + "'", fmt::format("EXPTIME = {}", seconds),
                             "DATE-OBS= '2025-03-01T21:00:00'"});
    const RawImage image = Store(
        size, 1, [&](int x, int y, int) { return pixels(x, y); }, type, true);
    return ReadFrame(image, more, "").value();
  }

  RawFrame Expose(const std::string& kind, double seconds, const Pixels& light,
                  const HeaderCards& more = {}) {
    const auto pixels = [&](int x, int y) {
      return factor *
             std::min(std::rint(bias + Adu(seconds * (kCurrent + light(x, y) * Flat(x, y)))), ceiling);
    };
    return Save(kind, seconds, pixels, more);
  }

  RawFrame Light(const HeaderCards& more = {}) { return Expose("light", kSeconds, Constant(kSky), more); }

  void AddUnlit(Detector& detector, const HeaderCards& more = {}) {
    for (int k = 0; k < 4; ++k) {
      detector.Add(Expose("bias", 0, Constant(0)));
      detector.Add(Expose("dark", kSeconds, Constant(0), more));
    }
  }

  void AddFlats(Detector& detector, int count = 4, const HeaderCards& more = {}) {
    for (int k = 0; k < count; ++k)
      EXPECT_EQ(detector.Add(Expose("flat", 1, Constant(12000), more)).reason, "");
  }
};

double MeanValue(const Image<float>& image) {
  double sum = 0;
  for (const float value : image.pixels()) sum += value;
  return sum / static_cast<double>(image.size());
}

// The level, and the variance against the scatter about it. The masters' own noise is not in it yet.
void ExpectSky(const Product& product, double truth) {
  EXPECT_NEAR(MeanValue(product.science) / truth, 1, 0.01);
  EXPECT_NEAR(ScatterOverVariance(product, Constant(truth)), 1.04, 0.16);
}

TEST_P(Values, BurntOutStarsAreFlaggedWhereverTheCameraClips) {
  const std::pair<double, double> cameras[] = {{1023, 1},  {4095, 1},  {4094, 1},  {16383, 1}, {32767, 1},
                                               {15871, 1}, {4095, 16}, {4094, 16}, {16383, 4}, {1023, 64}};
  for (const auto& [ceiling, factor] : cameras) {
    ModelCamera camera{.gain = 2, .ceiling = ceiling, .factor = factor};
    const Product product =
        Detector(device()).Calibrate(camera.Expose("light", 30, ModelCamera::SkyWithStar));
    int wrong = 0;
    for (int y = 0; y < camera.size.height; ++y) {
      for (int x = 0; x < camera.size.width; ++x)
        wrong += (product.flags(x, y) == flag::kSaturated) != ModelCamera::InStar(x, y);
    }
    EXPECT_EQ(wrong, 0) << ceiling << " x " << factor;
  }
}

TEST(Ceiling, OnePixelOfALargeFrameShowsIt) {
  const ModelCamera camera{.size = {640, 640}};
  for (const int top : {4095, 16383, 4000}) {
    const RawFrame frame = camera.Save(
        "light", 30, [&](int x, int y) { return x == 7 && y == 302 ? top : 300 + (x * x + y * 7) % 23; });
    EXPECT_EQ(frame.amplifiers[0].saturation, top == 4000 ? 65535 : top);
  }
}

TEST(Ceiling, NoiseAndTheFramesOwnMaximumAreNone) {
  for (const double bias : {1005, 4075, 16360}) {
    for (const double read_noise : {0.4, 6.0}) {
      ModelCamera camera{.read_noise = read_noise, .bias = bias};
      EXPECT_EQ(camera.Expose("bias", 0, Constant(0)).amplifiers[0].saturation, 65535) << bias;
    }
  }
  ModelCamera camera;
  const auto saturation = [&](const std::string& card, double peak) {
    const auto pixels = [&](int x, int y) { return x == 9 && y == 9 ? peak : 300 + camera.Adu(100); };
    return camera.Save("light", 30, pixels, {card}).amplifiers[0].saturation;
  };
  EXPECT_EQ(saturation("DATAMAX = 3210", 3210), 65535);
  EXPECT_EQ(saturation("DATAMAX = 4095", 3210), 4095);
  EXPECT_EQ(saturation("DATAMAX = 4095", 9000), 65535);
  EXPECT_EQ(saturation("DATAMAX = 52000 / saturation level", 53000), 52000);
  EXPECT_EQ(saturation("BITDEPTH= 14", 3210), 16383);
}

TEST_P(Values, ClippedFlatsAndWhiteDarksStayOutOfMasters) {
  for (const auto& [ceiling, factor] : {std::pair(4095, 1), {4095, 16}, {16383, 1}, {15871, 1}}) {
    ModelCamera camera{.gain = 4, .ceiling = 1.0 * ceiling, .factor = 1.0 * factor};
    Detector detector(device());
    const double full = (ceiling - camera.bias) * camera.gain;
    EXPECT_THAT(detector.Add(camera.Expose("flat", 1, Constant(0.97 * full))).reason,
                testing::HasSubstr("saturated"));
    detector.Add(camera.Expose("dark", 30, Constant(full)));
    camera.read_noise = 16;
    detector.Add(camera.Expose("dark", 30, Constant(0)));
    camera.AddFlats(detector);
    EXPECT_NEAR(MeanValue(detector.Calibrate(camera.Light()).science) / factor, ModelCamera::kSky / 4, 0.05);
  }
}

TEST_P(Values, AShiftedCamerasGainIsRightOnEitherSideOfTheShift) {
  for (const char* card : {"EGAIN   = 4.0", "EGAIN   = 0.25", "GAIN    = 4.0", "GAIN    = 0.25"}) {
    for (const int flats : {1, 4}) {
      SCOPED_TRACE(fmt::format("{}, {} flats", card, flats));
      ModelCamera camera{.cards = {card}, .gain = 4, .ceiling = 4095, .factor = 16};
      Detector detector(device());
      camera.AddUnlit(detector), camera.AddFlats(detector, flats);
      const Product product = detector.Calibrate(camera.Light());
      ExpectSky(product, ModelCamera::kSky * 4);
      EXPECT_THAT(product.history, IsEmpty());
    }
  }
}

TEST_P(Values, FloatsFromZeroToOneGoBackToAdu) {
  for (const double full_scale : {65535, 65536}) {
    ModelCamera camera{
        .cards = {"EGAIN   = 0.3"}, .gain = 0.3, .factor = 1 / full_scale, .type = PixelType::kFloat32};
    Detector detector(device());
    camera.AddUnlit(detector), camera.AddFlats(detector);  // at 0.6, where a master flat might be
    const Product product = detector.Calibrate(camera.Light());
    ExpectSky(product, ModelCamera::kSky / 0.3);
    EXPECT_THAT(product.history, IsEmpty());
    EXPECT_EQ(detector.Calibrate(camera.Expose("light", 30, ModelCamera::SkyWithStar)).flags(41, 50),
              flag::kSaturated);
  }
}

TEST_P(Values, WhatAnotherProgramHasDoneIsNotDoneAgain) {
  struct Case {
    HeaderCards cards;
    int steps;  // of bias, dark and flat
    double factor = 1, pedestal = 0;
  };
  const Case cases[] = {{{"CALSTAT = 'BDF'", "PEDESTAL= -100"}, 3, 1, 100},
                        {{"CALSTAT = 'BD'", "PEDESTAL= 250"}, 2, 1, 250},
                        {{"CALSTAT = 'D'"}, 2},
                        {{"CALSTAT = 'B'"}, 1},
                        {{"ZEROCOR = 'Mar 2 Zero is Zero.fits'", "FLATCORR= 'PERFORM'"}, 1},
                        {{"FLATCORR= 'COMPLETE'"}, 3},
                        {{"PROGRAM = 'Siril 1.2'"}, 3, 1 / 65535.0},
                        {{}, 3, 1 / 65535.0},
                        {{"HISTORY Calibrated with a master dark"}, 2, 1 / 65535.0},
                        {{"BUNIT   = 'DN/s'"}, 3, 1 / 30.0}};
  ModelCamera camera{.cards = {"EGAIN   = 1.0"}};
  Detector detector(device());
  camera.AddUnlit(detector), camera.AddFlats(detector);
  ModelCamera program = camera;
  program.type = PixelType::kFloat32;
  for (const Case& done : cases) {
    SCOPED_TRACE(testing::PrintToString(done.cards));
    const auto pixels = [&](int x, int y) {
      const double current = 30 * ModelCamera::kCurrent, flat = ModelCamera::Flat(x, y);
      const double adu =
          program.Adu(30 * ModelCamera::kSky * flat + current) - (done.steps > 1 ? current : 0);
      return done.factor * (adu / (done.steps > 2 ? flat : 1) + done.pedestal);
    };
    ExpectSky(detector.Calibrate(program.Save("light", 30, pixels, done.cards)), ModelCamera::kSky);
    ExpectSky(detector.Calibrate(camera.Light()), ModelCamera::kSky);
  }
  const RawFrame unmarked = program.Save("light", 30, [&](int, int) { return program.Adu(600); });
  EXPECT_THAT(detector.Calibrate(unmarked).history, HasLine("may be calibrated already"));
}

TEST_P(Values, APedestalComesOffOnceWhicheverFramesNameIt) {
  for (const bool ready_made : {false, true}) {
    ModelCamera camera;
    Detector detector(device());
    if (ready_made) camera.bias += 100;
    detector.Add(camera.Expose(ready_made ? "master dark" : "dark", 30, Constant(0)));
    if (!ready_made) camera.bias += 100;
    EXPECT_NEAR(MeanValue(detector.Calibrate(camera.Light({"PEDESTAL= -100"})).science), ModelCamera::kSky,
                0.1);
  }
}

TEST_P(Values, RatesAndPhysicalUnitsKeepTheirValues) {
  const std::tuple<std::string, std::string, double> cases[] = {
      {"MJy/sr", "MJy/sr", 1e-3}, {"Jy/beam", "Jy/beam", 1e-7}, {"ELECTRONS/S", "electron/s", 1}};
  for (const auto& [stated, unit, scale] : cases) {
    for (const double sky : {0.0, ModelCamera::kSky}) {
      if (sky == 0 && scale == 1) continue;
      SCOPED_TRACE(fmt::format("{} with a sky of {}", stated, sky));
      ModelCamera camera{.cards = {"BUNIT   = '" + stated + "'", "EGAIN   = 5.0"},
                         .type = PixelType::kFloat32};
      Detector detector(device());
      const auto pixels = [&, factor = scale](int, int) {
        return factor * (camera.Adu(600) / 30 - ModelCamera::kSky + sky);
      };
      const Product frame = detector.Reduce({camera.Save("light", 30, pixels)}).front();
      EXPECT_EQ(TextOf(frame, "BUNIT"), unit);
      EXPECT_NEAR(MeanValue(frame.science) / scale, sky, 0.05);
      EXPECT_NEAR(ScatterOverVariance(frame, Constant(sky * scale)), 1, 0.12);
    }
  }
  EXPECT_EQ(UnitToPower("MJy/sr", 2), "MJy2 sr-2");
  EXPECT_EQ(UnitToPower("erg/s/cm**2", -2), "erg-2 s2 cm4");
  EXPECT_EQ(UnitToPower("1e-17 erg", 2), "(1e-17 erg)**(2)");
}

TEST_P(Values, FramesInAnotherUnitStayOutOfTheStack) {
  ModelCamera camera;
  const std::vector<Product> products =
      Detector(device()).Reduce({camera.Light(), camera.Light(), camera.Light({"BUNIT   = 'MJy/sr'"})});
  EXPECT_THAT(products.back().history, HasLine("it is in MJy/sr (BUNIT) and the stack in adu/s"));
}

TEST_P(Values, TheNoiseTellsSummedCoaddsFromAveraged) {
  for (const int count : {3, 10}) {
    for (const bool summed : {true, false}) {
      for (const bool flats_too : {false, true}) {
        SCOPED_TRACE(fmt::format("{} coadds, summed {}, flats too {}", count, summed, flats_too));
        // An average is a sum at a higher gain.
        ModelCamera camera{.cards = {"EGAIN   = 0.5"}, .gain = summed ? 0.5 : 0.5 * count, .read_noise = 9};
        const HeaderCards coadds = {fmt::format("NDIT    = {}", count),
                                    fmt::format("DIT     = {}", 30 / count)};
        const HeaderCards flat_coadds = {coadds[0], fmt::format("DIT     = {}", 1.0 / count)};
        Detector detector(device());
        for (int k = 0; k < 4; ++k) detector.Add(camera.Expose("dark", 30, Constant(0), coadds));
        ModelCamera for_flats = camera;
        if (!flats_too) for_flats.gain = 0.5;
        for (int k = 0; k < 2; ++k)
          detector.Add(for_flats.Expose("dark", 1, Constant(0), flats_too ? flat_coadds : HeaderCards{}));
        for_flats.AddFlats(detector, 4, flats_too ? flat_coadds : HeaderCards{});
        const Product product = detector.Calibrate(camera.Light(coadds));
        ExpectSky(product, ModelCamera::kSky / 0.5);
        EXPECT_EQ(testing::Value(product.history, HasLine("NDIT")), summed);
      }
    }
  }
}

TEST_P(Values, CoaddsThatCannotBeCheckedAreNamed) {
  const HeaderCards coadds = {"NDIT    = 10", "DIT     = 3"};
  EXPECT_THAT(Detector(device()).Calibrate(ModelCamera().Light(coadds)).history, HasLine("NDIT is '10'"));
  ModelCamera camera{.cards = {"EGAIN   = 1.0"}};
  EXPECT_THAT(Detector(device()).Reduce({camera.Light(coadds)}).front().history, HasLine("NDIT is '10'"));
}

TEST_P(Values, AGainThatIsASettingGivesWayToTheFlatsOrTheSky) {
  for (const auto& [card, gain] :
       {std::pair("CCDGAIN = 20", 1.4), {"GAIN    = 1", 4.0}, {"GAIN    = 2", 2.0}}) {
    for (const int flats : {1, 4}) {
      SCOPED_TRACE(fmt::format("{}, {} flats", card, flats));
      ModelCamera camera{.cards = {card}, .gain = gain};
      Detector detector(device());
      camera.AddUnlit(detector), camera.AddFlats(detector, flats);
      const auto light = [](int x, int y) { return x == 40 && y == 40 ? 1000 : ModelCamera::kSky; };
      const Product product = detector.Calibrate(camera.Expose("light", 30, light));
      EXPECT_NEAR(product.science(40, 40) / product.variance(40, 40) / 30 / gain, 1, 0.1);
      EXPECT_EQ(testing::Value(product.history, HasLine("GAIN is '")), gain != 2);
    }
  }
}

TEST_P(Values, BiasesGiveTheReadNoise) {
  for (const double stated : {0, 4, 15}) {
    ModelCamera camera{.cards = {"EGAIN   = 1.0", fmt::format("RDNOISE = {}", stated)}, .read_noise = 15};
    Detector detector(device());
    camera.AddUnlit(detector), camera.AddFlats(detector);
    const Product product = detector.Calibrate(camera.Expose("light", 30, Constant(1)));
    EXPECT_NEAR(MeanValue(product.variance) * 30 * 30 / (15 * 15 + 45), 1, 0.08);
    EXPECT_EQ(testing::Value(product.history, HasLine("the header's read noise is 4 e")), stated == 4);
    EXPECT_EQ(product.history.empty(), stated != 4);
  }
}

TEST(KeckProfile, GivesWayToTheHeader) {
  const std::tuple<HeaderCards, double, double> cases[] = {
      {{"DATE-OBS= '2011-04-13T08:00:00'"}, 4, 18000},
      {{"DATE-OBS= '2011-04-13T08:00:00'", "GAIN    = 4"}, 4, 18000},
      {{"DATE-OBS= '2023-12-20T08:00:00'", "GAIN    = 8.1"}, 8.1, 6000},
      {{"DETGAIN = 7.9"}, 7.9, 6000},
      {{}, 8, 6000},
      {{"GAIN    = 8", "SATURATE= 5500"}, 8, 5500}};
  for (const auto& [cards, gain, saturation] : cases) {
    const RawFrame frame = ModelCamera{.cards = {"CURRINST= 'NIRC2'"}}.Light(cards);
    EXPECT_EQ(frame.amplifiers[0].gain, gain);
    EXPECT_EQ(frame.amplifiers[0].saturation, saturation);
  }
}

}  // namespace
}  // namespace nightjar::synthetic
