// Frames from simulated cameras, whose true type is known, under headers that say little or the wrong thing.
#include <random>

#include "pipeline/frame/names.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

struct TestCamera {
  std::string name;
  double bias, gain, read_noise;  // ADU, e/ADU, e
  int ceiling, step;
  double vignetting, hot_share;
};

const TestCamera kTestCameras[] = {{"16-bit CMOS", 500, 0.8, 3, 65535, 1, 0.15, 1e-3},
                                   {"research CCD", 2100, 2.5, 9, 65535, 1, 0.02, 1e-4},
                                   {"12-bit CMOS", 60, 3.5, 4, 4095, 1, 0.2, 1e-3},
                                   {"shifted 12-bit CMOS", 50, 1, 2, 4095, 16, 0.1, 1e-3},
                                   {"warm CCD", 110, 1.4, 12, 65535, 1, 0.1, 1e-2}};

// Electrons on a detector.
class TestExposure {
 public:
  static constexpr int kSide = 256;

  TestExposure(TestCamera camera, double seconds) : camera_(std::move(camera)), seconds_(seconds) {}

  TestExposure& Evenly(double electrons) {
    return Add([=](double, double) { return electrons; });
  }
  // To this share of the converter's range.
  TestExposure& Lamp(double share) { return Evenly(share * camera_.ceiling * camera_.gain); }
  TestExposure& Stars(int count, double fwhm) {
    std::uniform_real_distribution<> place(30, kSide - 30), peak(500, 2500);
    for (int i = 0; i < count; ++i) {
      const double x0 = place(random_), y0 = place(random_), height = peak(random_);
      // Pixels widen a star.
      const double variance = fwhm * fwhm / 5.545 + 1.0 / 12;
      Add([=](double x, double y) {
        const double squared = (x - x0) * (x - x0) + (y - y0) * (y - y0);
        return squared > 50 * variance ? 0 : height * std::exp(-squared / (2 * variance));
      });
    }
    return *this;
  }
  TestExposure& Trace(double tilt) {
    return Add([=](double x, double y) { return 2000 * std::exp(-std::pow(y - 120 - tilt * x, 2) / 8); });
  }
  template <class Light>
  TestExposure& Add(Light light) {
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) light_[y * kSide + x] += light(x, y);
    }
    return *this;
  }

  std::string File(const Cards& cards = {}) {
    std::normal_distribution<> gaussian;
    std::uniform_real_distribution<> uniform;
    std::string data;
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        const double radius = std::hypot(x - kSide / 2, y - kSide / 2) / (kSide / 2.0);
        const double dark = uniform(random_) < camera_.hot_share ? 20 * uniform(random_) : 0.02;
        const double mean =
            light_[y * kSide + x] * (1 - camera_.vignetting * radius * radius) + dark * seconds_;
        const double electrons = mean + gaussian(random_) * std::sqrt(mean + std::pow(camera_.read_noise, 2));
        const int value = camera_.step * std::clamp<int>(std::lround(camera_.bias + electrons / camera_.gain),
                                                         0, camera_.ceiling);
        data += {static_cast<char>((value - 32768) >> 8), static_cast<char>(value)};
      }
    }
    return HduBytes(
        Cards{"SIMPLE  = T", "BITPIX  = 16", "NAXIS   = 2", fmt::format("NAXIS1  = {}", kSide),
              fmt::format("NAXIS2  = {}", kSide), "BZERO   = 32768", fmt::format("EXPTIME = {}", seconds_)} +
            cards,
        data);
  }

  RawFrame Read(const Cards& cards = {}, const std::string& name = "img_01.fits",
                const ReadOptions& options = {}) {
    return ReadFrames(Bytes(File(cards)), name, options).value()[0];
  }

 private:
  TestCamera camera_;
  double seconds_;
  std::mt19937 random_{7};
  std::vector<double> light_ = std::vector<double>(std::size_t{kSide} * kSide);
};

TestExposure Exposed(double seconds) {
  return {kTestCameras[0], seconds};
}

TEST(PixelEvidence, TellsTheTypesOfACameraThatWritesNone) {
  for (const TestCamera& camera : kTestCameras) {
    const std::pair<TestExposure, std::string> cases[] = {
        {TestExposure(camera, 0.001), "bias"},
        {TestExposure(camera, 60), "dark"},
        {TestExposure(camera, 2).Lamp(0.5), "flat"},
        {TestExposure(camera, 0).Lamp(0.5), "flat"},
        {TestExposure(camera, 60).Evenly(300).Stars(20, 3), "science"},
        {TestExposure(camera, 60).Stars(40, 1), "science"},
        {TestExposure(camera, 5).Stars(1, 4), "science"},
        {TestExposure(camera, 60).Evenly(100).Stars(6, 12), "science"},
        {TestExposure(camera, 0.01).Add([](double x, double y) {
           return 2e3 * (std::hypot(x - 99, y - 140) < 40);
         }),
         "science"}};
    for (auto [exposure, type] : cases) {
      const std::string file = exposure.File();
      const RawFrame frame = ReadFrames(Bytes(file), "img_01.fits").value()[0];
      SCOPED_TRACE(
          fmt::format("{}, {} s: {}", camera.name, frame.info.exposure.value(), frame.info.type_reason));
      EXPECT_EQ(NameOf(frame.info.type), type);
      EXPECT_TRUE(frame.info.type_inferred);
      EXPECT_FALSE(frame.info.is_spectrum());
      EXPECT_THAT(WarningsOf(frame), HasSubstr("taken as " + type));
      // The command sorts files by this, before it sends them.
      EXPECT_EQ(DescribeFile(Bytes(file), "img_01.fits").value().frames[0].type, frame.info.type);
    }
  }
}

TEST(PixelEvidence, WeighsNamesWithThePixels) {
  const Cards stale = {"OBJECT  = 'M31'"};
  EXPECT_EQ(Exposed(60).Read(stale).info.type, FrameType::kDark);
  EXPECT_EQ(Exposed(2).Lamp(0.4).Read(stale).info.type, FrameType::kFlat);
  // Cloud and the infrared sky have no stars either.
  for (const RawFrame& frame :
       {Exposed(60).Evenly(600).Read(stale), Exposed(10).Lamp(0.4).Read(stale + Cards{"FILTER  = 'Ks'"})}) {
    EXPECT_EQ(frame.info.type, FrameType::kScience);
  }
  EXPECT_EQ(Exposed(60).Evenly(300).Stars(20, 3).Read({"OBJECT  = 'Flat Galaxy'"}).info.type,
            FrameType::kScience);
  EXPECT_EQ(Exposed(2).Lamp(0.4).Read({"OBJECT  = 'flat for M31'"}).info.type, FrameType::kFlat);
  EXPECT_EQ(Exposed(60).Evenly(300).Stars(20, 3).Read({}, "darks/a.fits").info.type, FrameType::kScience);
  EXPECT_EQ(Exposed(60).Read(stale + Cards{"IMAGETYP= 'Light'"}, "darks/a.fits").info.type, FrameType::kDark);
  EXPECT_THAT(WarningsOf(Exposed(3).Lamp(0.4).Stars(9, 3).Stars(9, 3).Read()), HasSubstr("--flat"));
}

TEST(PixelEvidence, RaisesNoAlarmWhereTheHeaderIsRight) {
  for (const TestCamera& camera : kTestCameras) {
    SCOPED_TRACE(camera.name);
    EXPECT_EQ(WarningsOf(TestExposure(camera, 0).Read({"IMAGETYP= 'bias'"})), "");
    EXPECT_EQ(WarningsOf(TestExposure(camera, 600).Read({"IMAGETYP= 'dark'"})), "");
    for (const double share : {0.05, 0.8})
      EXPECT_EQ(WarningsOf(TestExposure(camera, 2).Lamp(share).Read({"IMAGETYP= 'flat'"})), "");
  }
  const auto glow = [](double x, double y) { return 5000 * std::exp(-std::hypot(x, y - 256) / 25); };
  EXPECT_EQ(WarningsOf(Exposed(300).Add(glow).Read({"IMAGETYP= 'dark'"})), "");
  for (const char* target :
       {"K2-22 Offset", "HD 1234 offset", "Dark Shark", "Zero point field", "Flat Galaxy"}) {
    const RawFrame frame = Exposed(0.5).Evenly(300).Stars(20, 3).Read(
        {"IMAGETYP= 'Light'", fmt::format("OBJECT  = '{}'", target)});
    EXPECT_EQ(frame.info.type, FrameType::kScience) << target;
    EXPECT_FALSE(frame.info.type_inferred) << target;
    EXPECT_EQ(WarningsOf(frame), "") << target;
  }
  EXPECT_EQ(WarningsOf(FrameWith({"IMAGETYP= 'Light'", "OBJECT  = 'K2-22 Offset'", "EXPTIME = 60"})), "");
}

TEST(PixelEvidence, WarnsWhereTheHeaderIsBelied) {
  const RawFrame dark = Exposed(60).Evenly(300).Stars(20, 3).Read({"IMAGETYP= 'dark'"});
  EXPECT_EQ(dark.info.type, FrameType::kDark);
  EXPECT_THAT(WarningsOf(dark), AllOf(HasSubstr("IMAGETYP is 'dark'"), HasSubstr("stars")));
  EXPECT_THAT(WarningsOf(Exposed(2).Lamp(0.4).Read({"IMAGETYP= 'dark'"})), HasSubstr("lit like a flat"));
  EXPECT_THAT(WarningsOf(Exposed(2).Read({"IMAGETYP= 'flat'"})), HasSubstr("no light"));
  EXPECT_THAT(WarningsOf(Exposed(60).Evenly(300).Stars(20, 3).Read({"IMAGETYP= 'flat'"})),
              HasSubstr("stars"));
  EXPECT_EQ(WarningsOf(Exposed(2).Read({"IMAGETYP= 'flat'", "FLATLAMP= 'off'"})), "");
}

TEST(PixelEvidence, AStoredFrameKeepsItsType) {
  const RawFrame old = Exposed(60).Read({}, "a.fits", {.stored_type = FrameType::kScience});
  EXPECT_EQ(old.info.type, FrameType::kScience);
  EXPECT_THAT(WarningsOf(old), HasSubstr("now reads as dark"));
  EXPECT_EQ(Exposed(60).Read({}, "a.fits", {.stored_type = FrameType::kDark}).warnings,
            Exposed(60).Read().warnings);
}

TEST(Spectra, AreKnownByHeaderAndPixels) {
  const Cards light = {"IMAGETYP= 'object'"};
  for (const Cards& cards :
       {light + Cards{"GRISM   = '600/4310'"}, light + Cards{"SLITNAME= '42x0.76'"},
        light + Cards{"HIERARCH ESO DPR TECH = 'SPECTRUM'"}, light + Cards{"DISPAXIS= 1"}}) {
    for (const double tilt : {0.0, 0.05})
      EXPECT_TRUE(Exposed(60).Trace(tilt).Read(cards).info.is_spectrum()) << cards[1];
    // An acquisition image, also with a trail through it.
    EXPECT_FALSE(Exposed(60).Evenly(300).Stars(20, 3).Read(cards).info.is_spectrum()) << cards[1];
    EXPECT_FALSE(Exposed(60).Stars(20, 3).Trace(0).Read(cards).info.is_spectrum()) << cards[1];
  }
  EXPECT_TRUE(Exposed(60).Trace(0).Read().info.is_spectrum());
  EXPECT_FALSE(Exposed(60).Trace(0).Read(light + Cards{"GRISM   = 'Open'"}).info.is_spectrum());
  EXPECT_FALSE(Exposed(60).Evenly(600).Read(light + Cards{"OBSMODE = 'speckle'"}).info.is_spectrum());
  EXPECT_FALSE(Exposed(2).Lamp(0.4).Read({"IMAGETYP= 'flat'", "GRATING = '1200'"}).info.is_spectrum());
  EXPECT_FALSE(Exposed(0).Read({"IMAGETYP= 'bias'", "OBSMODE = 'spectroscopy'"}).info.is_spectrum());
  const auto columns = [](double x, double) { return x > 100 && x < 106 ? 3000 : 0; };
  EXPECT_FALSE(
      Exposed(2).Lamp(0.4).Add(columns).Read({"IMAGETYP= 'flat'", "DISPAXIS= 1"}).info.is_spectrum());
  const auto colour = [](double x, double) { return 100 * x; };
  EXPECT_TRUE(Exposed(2).Add(colour).Read({"IMAGETYP= 'flat'", "DISPAXIS= 1"}).info.is_spectrum());
  const ReadOptions as_image{.profile = ResolveProfile("values.spectrum = false").value()};
  EXPECT_FALSE(Exposed(60).Trace(0).Read({"OBSMODE = 'spec'"}, "a.fits", as_image).info.is_spectrum());
}

}  // namespace
}  // namespace nightjar::test
