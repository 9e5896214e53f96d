// Where the observatory is, and how it moves. The velocities and zenith angles are astropy's.
#include "pipeline/geometry/barycentre.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

constexpr Site kLickObservatory{-121.6367, 37.3433, 1283};

absl::Time Utc(const std::string& text) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime("%Y-%m-%dT%H:%M", text, &time, nullptr));
  return time;
}

TEST(Barycentre, TheVelocityAndTheAirmassAreAstropys) {
  struct Case {
    std::string time;
    SkyPosition star;
    Site site;
    double velocity, secant;
  };
  for (const auto& [time, star, site, velocity, secant] :
       {Case{"2015-05-20T05:00", {184.35, 39.09}, kLickObservatory, -22.427116, 1.004238},
        Case{"2016-04-14T14:40", {253.8, 63.6}, {-155.4747, 19.8283, 4160}, -0.574561, 1.408058},
        Case{"2020-01-27T02:36", {94.73, -31.97}, {-70.7338, -29.2589, 2375}, -8.321611, 1.001204},
        Case{"1999-09-01T20:00", {10, 4}, {17, 28, 0}, 15.611304, 3.353308},
        Case{"2019-12-10T03:00", {150, 12}, {0, 51.5, 50}, 28.550688, 1.417290}}) {
    SCOPED_TRACE(time);
    EXPECT_NEAR(BarycentricVelocity(Utc(time), star, site), velocity, 1e-4);
    EXPECT_NEAR(BarycentricVelocity(Utc(time), star, std::nullopt), velocity, 0.47);
    // Young and Irvine's series, for the curvature of the air.
    const double airmass = secant * (1 - 0.0012 * (secant * secant - 1));
    EXPECT_NEAR(Airmass(Utc(time), star, site).value() / airmass, 1, 0.004);
    EXPECT_FALSE(Airmass(Utc(time), star, std::nullopt));
    EXPECT_FALSE(Airmass(Utc(time), {star.ra + 180, -star.dec}, site));
  }
}

TEST(Barycentre, TheDateIsAstropys) {
  constexpr double kMillisecond = 1e-3 / 86400;
  const auto date = [](const std::string& time, SkyPosition star, const std::optional<Site>& site) {
    return Vantage(Utc(time), site).BarycentricJulianDate(star);
  };
  EXPECT_NEAR(date("2015-05-20T05:00", {184.35, 39.09}, kLickObservatory), 2457162.710464562, kMillisecond);
  EXPECT_NEAR(date("1999-09-01T20:00", {10, 4}, Site{17, 28, 0}), 2451423.338983457, kMillisecond);
  EXPECT_NEAR(date("2020-01-27T02:36", {94.73, -31.97}, std::nullopt), 2458875.611984372, 22 * kMillisecond);
}

TEST(Barycentre, OlderSystemsBecomeAstropysIcrs) {
  const auto arcseconds_off = [](const Wcs& wcs, SkyPosition icrs) {
    return 3600 * SeparationInDegrees(ToIcrs({286, 36.6}, wcs), icrs);
  };
  EXPECT_LT(arcseconds_off({.system = "FK4", .equinox = 1950}, {286.441967, 36.677767}), 0.05);
  EXPECT_LT(arcseconds_off({.system = "FK4", .equinox = 1900}, {286.883133, 36.757607}), 1);
  EXPECT_LT(arcseconds_off({.system = "FK5", .equinox = 2015}, {285.867421, 36.577069}), 0.05);
}

TEST(Site, IsReadInEachConvention) {
  const Cards overhead = {"DATE-OBS= '2015-05-20T05:00:00'", "RA      = 184.35", "DEC     = 39.09",
                          "AIRMASS = 1.004"};
  for (const Cards& cards :
       {Cards{"SITELONG= -121.6367", "SITELAT = 37.3433"}, Cards{"SITELONG= 238.3633", "SITELAT = 37.3433"},
        Cards{"SITELONG= '-121:38:12.1'", "SITELAT = '+37 20 35.9'"},
        Cards{"LONGITUD= 'W 121 38 12.1'", "LATITUDE= '37 20 35.9 N'"},
        Cards{"LONGITUD= 121.6367 / degrees west", "LATITUDE= 37.3433"},
        Cards{"LONGITUD= 121.6367", "LATITUDE= 37.3433"} + overhead,
        Cards{"LONGITUD= -121.6367", "LATITUDE= 37.3433"} + overhead,
        Cards{"OBSGEO-X= -2663566.63", "OBSGEO-Y= -4323358.28", "OBSGEO-Z= 3848530.34"}}) {
    SCOPED_TRACE(cards[0]);
    const Site site = FrameWith(cards).info.site.value_or(Site());
    EXPECT_NEAR(site.longitude, kLickObservatory.longitude, 1e-4);
    EXPECT_NEAR(site.latitude, kLickObservatory.latitude, 1e-4);
  }
  EXPECT_EQ(FrameWith({"SITELONG= 10", "SITELAT = -20", "SITEELEV= 2400"}).info.site, (Site{10, -20, 2400}));
}

TEST(Site, IsUnknownWhereTheCardsMakeNoSense) {
  for (const Cards& cards :
       {Cards{"SITELAT = 37"}, Cards{"SITELONG= 0", "SITELAT = 0"}, Cards{"SITELONG= 10", "SITELAT = 95"},
        Cards{"SITELONG= 'unknown'", "SITELAT = 37"}, Cards{"OBSGEO-X= 0", "OBSGEO-Y= 0", "OBSGEO-Z= 0"}})
    EXPECT_FALSE(FrameWith(cards).info.site) << cards[0];
}

}  // namespace
}  // namespace nightjar::test
