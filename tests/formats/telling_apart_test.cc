// What in a header parts one observation from another.
#include "pipeline/instrument/grouping.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

std::string WhyParted(const Cards& first, const Cards& second) {
  const Cards light = {"IMAGETYP= 'Light Frame'", "XBINNING= 1"};
  const FrameInfo a = FrameWith(light + first).info;
  return WhyApart(a, a, FrameWith(light + second).info, {}).value_or("");
}

TEST(TellingApart, TargetsOutsideAscii) {
  const auto together = [](const char* a, const char* b) {
    return Belongs({.target = a}, {.target = a}, {.target = b}, {});
  };
  EXPECT_FALSE(together("α Cen", "β Cen"));
  EXPECT_FALSE(together("α¹ Cen", "α² Cen"));
  EXPECT_FALSE(together("Вега", "Денеб"));
  EXPECT_FALSE(together("織女", "天津四"));
  EXPECT_TRUE(together("ω Cen", "Omega Cen"));
  EXPECT_TRUE(together("Вега_001", "Вега_002"));
  EXPECT_TRUE(together("Boötes", "Bootes"));
  EXPECT_TRUE(together("Sh2–155", "Sh2-155"));
  EXPECT_EQ(ObservationStem({.detector = "default", .target = "β Cen", .filter = "Hα"}), "beta_Cen_Halpha");
}

TEST(TellingApart, GainSettingsButNotBlackLevelsOrRemeasuredGains) {
  for (const auto& [a, b] : {std::pair("GAIN    = 0", "GAIN    = 220"),
                             {"ISOSPEED= 800", "ISOSPEED= 1600"},
                             {"EGAIN   = 1.4", "EGAIN   = 0.7"},
                             {"GAIN    = 'low'", "GAIN    = 'high'"}})
    EXPECT_EQ(WhyParted({a}, {b}), "another gain setting") << a;
  EXPECT_EQ(WhyParted({"GAIN    = 100", "OFFSET  = 30"}, {"GAIN    = 100", "OFFSET  = 50"}), "");
  EXPECT_EQ(WhyParted({"GAIN    = 1.81"}, {"GAIN    = 1.83"}), "");
  EXPECT_EQ(WhyParted({"GAIN    = 100"}, {}), "");
}

TEST(TellingApart, FiltersUnderUnknownKeywords) {
  for (const auto& [a, b] : {std::pair("CAMFILT = 'V'", "CAMFILT = 'B'"),
                             {"WHEELPOS= 2", "WHEELPOS= 3"},
                             {"OPTELEM = 'Ha'", "OPTELEM = 'OIII'"}}) {
    EXPECT_EQ(WhyParted({a}, {b}), "another filter") << a;
    EXPECT_THAT(WarningsOf(FrameWith({"IMAGETYP= 'FLAT'", a})), HasSubstr("no filter was found"));
  }
  EXPECT_EQ(WhyParted({"FILTTEMP= 12", "FILTENC = 2373"}, {"FILTTEMP= 11", "FILTENC = 2374"}), "");
}

TEST(TellingApart, TelescopesAndCamerasButNotRotatorAngles) {
  EXPECT_EQ(WhyParted({"TELESCOP= 'East'"}, {"TELESCOP= 'West'"}), "another telescope");
  EXPECT_EQ(WhyParted({"SERIALNO= 17"}, {"SERIALNO= 18"}), "another camera");
  EXPECT_EQ(WhyParted({"ROTATANG= 0"}, {"ROTATANG= 180"}), "");
  EXPECT_EQ(FrameWith({"ROTATOR = 'Pyxis'", "ROT_PA  = 12.5"}).info.rotator_angle, 12.5);
}

}  // namespace
}  // namespace nightjar::test
