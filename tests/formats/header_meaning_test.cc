#include "pipeline/frame/names.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/instrument/grouping.h"
#include "pipeline/instrument/processing.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

const Cards kLight = {"IMAGETYP= 'Light Frame'"};

TEST(FrameType, FollowsTheEvidence) {
  struct Case {
    Cards cards;
    std::string path, type;
    std::string warning;  // a part of it; empty when there must be none
  };
  const Case cases[] = {
      {kLight, "a.fits", "science", ""},
      {{"OBSTYPE = 'zero'"}, "a.fits", "bias", ""},
      {{"imagetyp= Dark Frame"}, "a.fits", "dark", ""},
      {{"FRAME   = 'Flat Field'"}, "a.fits", "flat", ""},
      {{"IMAGETYP= 'DARKFLAT'", "EXPTIME = 2"}, "flats/a.fits", "dark", ""},
      {{"IMAGETYP= 'offset'"}, "a.fits", "bias", ""},
      {{"OBSTYPE = 'EXPOSE'"}, "a.fits", "science", ""},
      {{"HIERARCH ESO DPR TYPE = 'FLAT,SKY'"}, "a.fits", "flat", ""},
      {{"IMAGETYP= 'sky'", "FILTER  = 'Ks'"}, "a.fits", "sky", ""},
      {{"IMAGETYP= 'sky'", "FILTER  = 'V'"}, "a.fits", "sky", "--flat"},
      {{"OBSTYPE = 'DARK'", "EXPTIME = 0"}, "a.fits", "bias", "the exposure is 0"},
      {{"OBSTYPE = 'BIAS'", "EXPTIME = 60"}, "a.fits", "bias", "--dark"},
      {{"OBSTYPE = 'BIAS'", "EXPTIME = 60"}, "darks/a.fits", "dark", "the folder is 'darks'"},
      {{"OBSTYPE = 'OBJECT'", "OBJECT  = 'flat_frame_001'"}, "a.fits", "flat", "OBJECT is 'flat_frame_001'"},
      {{"OBSTYPE = 'OBJECT'", "OBJECT  = 'twilight V'"}, "a.fits", "flat", "OBJECT"},
      {{"OBSTYPE = 'OBJECT'", "OBJECT  = 'flat'"}, "science/a.fits", "science", "--flat"},
      {{"IMAGETYP= 'FLAT'", "OBJECT  = 'M31'"}, "a.fits", "flat", ""},
      {kLight, "night/Flats/R/2024-01-31/a.fits", "flat", "the folder is 'Flats'"},
      {kLight + Cards{"OBJECT  = 'Vega'"}, "darks/a.fits", "science", "--dark"},
      {kLight + Cards{"OBJECT  = 'M31'"}, "darks/a.fits", "science", "--dark"},
      {kLight + Cards{"OBJECT  = 'Dark Shark'"}, "a.fits", "science", "--dark"},
      {kLight + Cards{"OBJECT  = 'Darkwing'"}, "dark-sky-site/flatiron.fits", "science", ""},
      {kLight, "no_dark/a.fits", "science", ""},
      {kLight, "sky/a.fits", "science", ""},
      {kLight, "flats/tonight/a.fits", "science", ""},
      {kLight + Cards{"OBJECT  = 'NGC253_sky'", "FILTER  = 'J'"}, "a.fits", "sky", "NGC253_sky"},
      {kLight + Cards{"OBJECT  = 'offset'", "EXPTIME = 60"}, "a.fits", "science", "--bias"},
      {kLight + Cards{"OBJECT  = 'skyflat Johnson V'"}, "a.fits", "flat", "OBJECT"},
      {{"OBJECT  = 'DomeFlat'"}, "a.fits", "flat", "OBJECT"},
      {{"OBJECT  = 'M31'", "EXPTIME = 30"}, "a.fits", "science", "OBJECT"},
      {{"EXPTIME = 0"}, "a.fits", "bias", "the exposure is 0"},
      {{"EXPTIME = 0"}, "flats/a.fits", "flat", "flats"},
      {{"EXPTIME = 30"}, "Dark_30s_Bin1_0001.fit", "dark", "the file is called"},
      {{"EXPTIME = 30"}, "a.fits", "science", "--dark"},
      {{"OBJECT  = 'Flat Galaxy'", "EXPTIME = 30"}, "a.fits", "unknown", ""},
      {{"IMAGETYP= 'ARC'", "OBJECT  = 'M31'"}, "a.fits", "arc", ""},
      {{}, "a.fits", "unknown", ""},
      {{}, "cal/BadPixelMask.fits", "bad_pixels", "the file is called"},
  };
  for (const Case& c : cases) {
    const RawFrame frame = FrameWith(c.cards, c.path);
    SCOPED_TRACE(testing::PrintToString(c.cards) + c.path + ": " + frame.info.type_reason);
    EXPECT_EQ(NameOf(frame.info.type), c.type);
    EXPECT_EQ(frame.warnings.empty(), c.warning.empty());
    EXPECT_THAT(WarningsOf(frame), HasSubstr(c.warning));
  }
  EXPECT_THAT(FrameWith({"OBJECT  = 'Flat Galaxy'"}).info.type_reason,
              AllOf(HasSubstr("OBJECT"), HasSubstr("--flat")));
}

TEST(FrameType, TheUserOverridesItAndEvidenceTellsAMaster) {
  const ReadOptions as_dark{.type = FrameType::kDark};
  const RawFrame raw = FrameWith(kLight, "a.fits", as_dark);
  EXPECT_EQ(raw.info.type, FrameType::kDark);
  EXPECT_FALSE(raw.info.is_master);
  EXPECT_TRUE(FrameWith({"NCOMBINE= 9"}, "a.fits", as_dark).info.is_master);
  EXPECT_TRUE(FrameWith({}, "masterDark.fits", as_dark).info.is_master);
  EXPECT_TRUE(FrameWith({"IMAGETYP= 'Master Flat'"}).info.is_master);
  const RawImage floats{.type = PixelType::kFloat32, .width = 1, .height = 1, .pixels = Bytes("abcd")};
  EXPECT_TRUE(ReadFrame(floats, {}, "a", as_dark)->info.is_master);
  EXPECT_FALSE(ReadFrame(floats, {"DATE-OBS = '2024-01-01T00:00:00'"}, "a", as_dark)->info.is_master);
  EXPECT_EQ(ReadFrame(floats, {}, "a")->info.type, FrameType::kScience);
}

TEST(FrameType, FloatCalibrationsAreJudgedByTheirPixels) {
  const auto read = [](float value, const Cards& cards) {
    const RawImage image{.type = PixelType::kFloat32,
                         .width = 2,
                         .height = 2,
                         .pixels = SharedBytes::Own(std::vector<float>(4, value))};
    return ReadFrame(image, cards + Cards{"EXPTIME = 2"}, "a").value();
  };
  EXPECT_TRUE(read(0.98f, {"IMAGETYP= 'flat'", "DATE-OBS= '2024-01-01T00:00:00'"}).info.is_master);
  EXPECT_FALSE(read(9800, {"IMAGETYP= 'flat'"}).info.is_master);
  EXPECT_EQ(MeanOf(read(0.25f, {"IMAGETYP= 'dark'"}).images[0]), 0.25);
  const RawFrame scaled = read(0.25f, {"IMAGETYP= 'dark'", "PROGRAM = 'Siril 1.2'"});
  EXPECT_EQ(MeanOf(scaled.images[0]), 0.25 * 65535);
  EXPECT_THAT(WarningsOf(scaled), HasSubstr("Siril"));
}

TEST(FrameType, TellsKindsOfFlat) {
  EXPECT_EQ(FrameWith({"IMAGETYP= 'SKYFLAT'"}).info.flat_kind, FlatKind::kTwilight);
  EXPECT_EQ(FrameWith({"IMAGETYP= 'FLAT'", "OBJECT  = 'dome lamp off'"}).info.flat_kind, FlatKind::kLampOff);
  EXPECT_EQ(FrameWith({"IMAGETYP= 'FLAT'"}, "flatoff_01.fits").info.flat_kind, FlatKind::kLampOff);
  EXPECT_EQ(FrameWith({"IMAGETYP= 'FLAT'", "FLATLAMP= 'OFF'"}).info.flat_kind, FlatKind::kLampOff);
  EXPECT_EQ(FrameWith({"IMAGETYP= 'FLAT'", "OBJECT  = 'Sky Survey 3'"}).info.flat_kind, FlatKind::kLampOn);
}

TEST(Filters, ABandsLetterKeepsItsCase) {
  for (const auto& [a, b] : {std::pair("R", "r"), {"R'", "r'"}, {"R-band", "r-band"}, {"SDSS I", "sdss i"}})
    EXPECT_FALSE(IsSameFilter(a, b)) << a;
  for (const auto& [a, b] :
       {std::pair("Ks", "KS"), {"H-alpha", "h-Alpha"}, {"SDSS r", "sdss r"}, {"Red", "RED"}})
    EXPECT_TRUE(IsSameFilter(a, b)) << a;
}

TEST(Units, AFactorOrAnotherTimeIsNotKnown) {
  for (const char* name : {"ADU/min", "1e-3 count/s", "10**3 electrons", "DN/ms"})
    EXPECT_EQ(UnitNamed(name).quantity, StoredUnit::Quantity::kUnknown) << name;
  for (const char* name : {"16-bit ADU", "count s-1"})
    EXPECT_EQ(UnitNamed(name).quantity, StoredUnit::Quantity::kAdu) << name;
  EXPECT_EQ(UnitNamed("1e-17 erg/s/cm2").quantity, StoredUnit::Quantity::kPhysical);
}

TEST(Exposure, IsInSecondsOverAllCoadds) {
  const std::pair<Cards, double> cases[] = {{{"EXPOSURE= 30", "BUNIT   = 'ADU'"}, 30},
                                            {{"EXPTIME = '30,5'"}, 30.5},
                                            {{"EXPTIME = 30,5 / [s]"}, 30.5},
                                            {{"EXPTIME = 3.0D+01"}, 30},
                                            {{"EXPTIME = '1/250'"}, 0.004},
                                            {{"EXPTIME = '300 ms'"}, 0.3},
                                            {{"EXPOSURE= 300 / [ms]"}, 0.3},
                                            {{"EXPTIME = 300 / in seconds, to 1 ms"}, 300},
                                            {{"ITIME   = 5", "COADDS  = 4"}, 20},
                                            {{"ITIME   = 5", "COADDS  = 4", "EXPTIME = 5"}, 20},
                                            {{"ITIME   = 5", "COADDS  = 4", "EXPTIME = 20"}, 20},
                                            {{"EXPTIME = 5 / time per coadd", "COADDS  = 4"}, 20},
                                            {{"EXPTIME = 20 / total", "COADDS  = 4"}, 20}};
  for (const auto& [cards, seconds] : cases) {
    const RawFrame frame = FrameWith(kLight + cards);
    EXPECT_DOUBLE_EQ(frame.info.exposure.value(), seconds) << cards[0];
    EXPECT_EQ(WarningsOf(frame), "");
  }
}

TEST(Exposure, DoubtsAreVoiced) {
  EXPECT_THAT(WarningsOf(FrameWith({"EXPTIME = 5", "COADDS  = 4"})),
              AllOf(HasSubstr("EXPTIME"), HasSubstr("coadd_exposure")));
  EXPECT_THAT(WarningsOf(FrameWith({"EXPTIME = 5", "EXPTIME = 6"})), HasSubstr("again, '6'"));
  const RawFrame frame = FrameWith({"EXPTIME = 'long'"});
  EXPECT_EQ(frame.info.exposure, std::nullopt);
  EXPECT_THAT(WarningsOf(frame), HasSubstr("EXPTIME is 'long'"));
}

TEST(Exposure, AveragedCoaddsBecomeASum) {
  const RawFrame frame =
      FrameWith({"HIERARCH ESO DET DIT = 10", "HIERARCH ESO DET NDIT = 6", "EXPTIME = 10"});
  EXPECT_EQ(frame.info.exposure, 60);
  EXPECT_EQ(frame.info.coadds, 6);
  EXPECT_EQ(ToFloat(frame.images[0])(7, 0), 42);
  EXPECT_EQ(frame.amplifiers[0].saturation, 32767);
}

TEST(Start, ComesFromAnySpelling) {
  const Cards cases[] = {{"DATE-OBS= '1994-05-19T15:41:16.5Z'"},
                         {"DATE-OBS= '1994-05-19 17:41:16.500+02:00'"},
                         {"DATE-OBS= '1994-05-19T10:41:16,5-0500'"},
                         {"DATE-OBS= '1994/05/19'", "UT      = ' 15 41 16.5'"},
                         {"DATE-OBS= '19/05/94'", "TIME-OBS= '15:41:16.5'"},
                         {"DATE-OBS= '05/19/1994'", "TIME-OBS= '3:41:16.5 PM'"},
                         {"UTDATE  = '19-May-1994'", "UTSTART = '15:41:16.5'"},
                         {"DATE-OBS= '19940519T154116.5'"},
                         {"DATE-OBS= '1994-05-19'", "UT      = 15.687916667"},
                         {"DATE-OBS= '1994-05-19'", "MJD-OBS = 49491.653663194"},
                         {"DATE-OBS= '1994-05-19'", "UT      = '15:41:16.5'", "MJD-OBS = 49491.0"},
                         {"DATE-OBS= '04/05/1994'", "MJD-OBS = 49491.653663194"},
                         {"JD      = 2449492.153663194"},
                         {"DATE-BEG= '1994-05-19T15:41:16.5'", "DATE-OBS= '1994-05-19T15:42:00'"},
                         {"DATE-END= '1994-05-19T15:41:26.5'", "EXPTIME = 10"},
                         {"DATE-OBS= '1994-05-19T15:41:44.5'", "TIMESYS = 'TAI'"}};
  for (const Cards& cards : cases) {
    const RawFrame frame = FrameWith(kLight + cards);
    EXPECT_EQ(IsoTime(frame.info.start.value_or(absl::UnixEpoch())), "1994-05-19T15:41:16.500") << cards[0];
    EXPECT_EQ(WarningsOf(frame), "");
  }
  EXPECT_EQ(IsoTime(FrameWith({"DATE-OBS= '15/01/26'", "UT      = '02:01:00.000000'"}).info.start.value()),
            "2026-01-15T02:01:00.000");
  EXPECT_THAT(WarningsOf(FrameWith({"DATE-OBS= '04/05/2011 01:00:00'"})), HasSubstr("day/month/year"));
  EXPECT_EQ(FrameWith({"DATE-OBS= '2011-02-30T01:00:00'"}).info.start, std::nullopt);
}

TEST(Pointing, ComesFromAnySpelling) {
  const Cards cases[] = {{"RA      = ' 22:04:08'", "DEC     = '-00:55:30'"},
                         {"OBJCTRA = '22 04 08'", "OBJCTDEC= '-00 55 30'", "RA      = 'Not available'"},
                         {"RA      = '22h04m08s'", "DEC     = '-0d55m30s'"},
                         {"RA      = 331.033333", "DEC     = '-0.925'"},
                         {"RA      = 22.0688889 / [hours]", "DEC     = -0.925"}};
  for (const Cards& cards : cases) {
    EXPECT_LT(SeparationInDegrees(FrameWith(cards).info.pointing.value(), {331.033333, -0.925}), 1e-5)
        << cards[0];
  }
  EXPECT_FALSE(FrameWith({"RA      = 0", "DEC     = 0"}).info.pointing);
  EXPECT_DOUBLE_EQ(FrameWith({"RAOFF   = 0.001 / offset (3.6 arcsec)", "DECOFF  = 0"}).info.dither->x, 3.6);
  EXPECT_EQ(FrameWith({"RAOFFSET= 0", "DECOFFSE= -15"}).info.dither->y, -15);
  EXPECT_NEAR(FrameWith({"XPIXSZ  = 9", "FOCALLEN= 3325"}).info.pixel_scale.value(), 0.5583, 1e-4);
}

TEST(Settings, GainIsNotTheCamerasSetting) {
  EXPECT_EQ(FrameWith({"GAIN    = 4"}).amplifiers[0].gain, 4);
  EXPECT_EQ(FrameWith({"GAIN    = 0.5 / ADU/e-"}).amplifiers[0].gain, 2);
  const RawFrame cmos = FrameWith({"GAIN    = 120", "OFFSET  = 30", "EGAIN   = 0.25", "XBINNING= 2"});
  EXPECT_EQ(cmos.amplifiers[0].gain, 0.25);
  EXPECT_EQ(cmos.info.gain_setting, "120/30");
  const RawFrame without = FrameWith({"GAIN    = 26", "XBINNING= 1"});
  EXPECT_EQ(without.amplifiers[0].gain, std::nullopt);
  EXPECT_THAT(WarningsOf(without), HasSubstr("detector.gain"));
}

TEST(Settings, FilterBinningModeAndTemperature) {
  const FrameInfo info = FrameWith({"FILTER1 = 'open2-8'", "FILTER2 = 'Ks'", "CCDSUM  = '1 2'",
                                    "SAMPMODE= 'MCDS'", "DETTEMP = 77.15"})
                             .info;
  EXPECT_EQ(info.filter, "Ks");
  EXPECT_TRUE(info.infrared);
  EXPECT_EQ(std::pair(info.bin_x, info.bin_y), std::pair(1, 2));
  EXPECT_EQ(info.read_mode, "fowler");
  EXPECT_NEAR(info.temperature.value(), -196, 1e-9);
  EXPECT_EQ(FrameWith({"FILTER  = 'Ks + clear'"}).info.filter, "Ks");
  EXPECT_EQ(FrameWith({"FILTER  = 'Clear'"}).info.filter, "Clear");
  EXPECT_TRUE(FrameWith({"FILTER  = 'H'"}).info.infrared);
  EXPECT_FALSE(FrameWith({"FILTER  = 'H-alpha'"}).info.infrared);
  EXPECT_FALSE(FrameWith({"FILTER  = 'H'", "XPIXSZ  = 3.76"}).info.infrared);
}

TEST(Settings, SaturationIsStatedOrTheTypesCeiling) {
  EXPECT_EQ(FrameWith({"BZERO   = 32768"}).amplifiers[0].saturation, 65535);
  EXPECT_EQ(FrameWith({"BZERO   = 32768", "SATURATE= 6E4"}).amplifiers[0].saturation, 60000);
  EXPECT_EQ(FrameWith({"SATURATE= 6E4"}).amplifiers[0].saturation, 32767);
}

TEST(Settings, AFilterUnderAnUnknownKeywordDrawsAWarning) {
  const auto warnings = [](const Cards& cards, const char* profile = "") {
    return testing::PrintToString(
        FrameWith(cards, "a", {.profile = ResolveProfile(profile).value()}).warnings);
  };
  const Cards odd = kLight + Cards{"CAMFILT = 'V'"};
  EXPECT_THAT(warnings(odd), AllOf(HasSubstr("no filter was found"), HasSubstr("CAMFILT is 'V'")));
  for (const std::string& quiet :
       {warnings(odd, "keywords.filter = 'CAMFILT'"), warnings(odd, "keywords.filter = []"),
        warnings(kLight + Cards{"\xe9_FILT = 'V'"}), warnings(odd + Cards{"FILTER  = 'V'"}),
        warnings({"IMAGETYP= 'BIAS'", "CAMFILT = 'V'"}),
        warnings(kLight + Cards{"FILTER  = 'Not available'", "MEDFILT = T", "CAMFILT = 'none'"})}) {
    EXPECT_THAT(quiet, testing::Not(HasSubstr("no filter")));
  }
}

FrameInfo Sighting(const std::string& target, int minute, std::optional<SkyPosition> pointing = {}) {
  return {.name = std::to_string(minute),
          .target = target,
          .filter = "R",
          .width = 1000,
          .height = 1000,
          .exposure = 30,
          .start = absl::FromUnixSeconds(60 * minute),
          .pointing = pointing,
          .pixel_scale = 0.5};
}

TEST(Grouping, ACounterDoesNotSplitAField) {
  const auto together = [](const std::string& a, const std::string& b) {
    return Belongs(Sighting(a, 0), Sighting(a, 0), Sighting(b, 1), {});
  };
  EXPECT_TRUE(together("pluto_frame_001", "pluto_frame_003"));
  EXPECT_TRUE(together("M31", "m 31"));
  EXPECT_TRUE(together("M31", "M31_2"));
  EXPECT_TRUE(together("NGC 891 dither 1/9", "NGC 891 dither 2/9"));
  EXPECT_TRUE(together("", ""));
  EXPECT_FALSE(together("M31", "M33"));
  EXPECT_FALSE(together("NGC 5194", "NGC 5195"));
  EXPECT_FALSE(together("TrES-1", "TrES-3"));
  EXPECT_FALSE(together("Vega", "Deneb"));
  EXPECT_FALSE(Belongs(Sighting("field_01", 0), Sighting("field_01", 5), Sighting("field_02", 6), {}));
}

TEST(Grouping, ASlewSettingOrLongGapDoes) {
  const FrameInfo first = Sighting("COSMOS01", 0, {{150, 2}});
  EXPECT_TRUE(Belongs(first, first, Sighting("COSMOS01", 100, {{150.1, 2}}), {}));
  EXPECT_TRUE(Belongs(first, first, Sighting("COSMOS02", 1, {{150.01, 2}}), {}));
  EXPECT_FALSE(Belongs(first, first, Sighting("COSMOS02", 1, {{150.2, 2}}), {}));
  EXPECT_THAT(WhyApart(first, first, Sighting("COSMOS01", 1, {{160, 2}}), {}).value(), HasSubstr("moved"));
  EXPECT_THAT(WhyApart(first, first, Sighting("COSMOS01", 122), {}).value(), HasSubstr("idle_time"));
  EXPECT_TRUE(Belongs(first, Sighting("COSMOS01", 100), Sighting("COSMOS01", 200), {}));
  FrameInfo other = first;
  other.filter = "r";
  EXPECT_EQ(WhyApart(first, first, other, {}), "another filter");
  other = first;
  other.bin_x = 2;
  EXPECT_EQ(WhyApart(first, first, other, {}), "another binning");
  other = first;
  other.window_y = 100;
  EXPECT_EQ(WhyApart(first, first, other, {}), "another window");
}

TEST(Grouping, StemsAreSafeFileNames) {
  EXPECT_EQ(ObservationStem({.detector = "default", .target = "pluto_frame_001", .filter = "V"}), "pluto_V");
  EXPECT_EQ(ObservationStem({.detector = "ccd2", .target = "../../<é>/x", .filter = "r'"}), "e_x_r_ccd2");
  EXPECT_EQ(ObservationStem({.detector = "default", .target = "PG 1323-086"}), "PG_1323-086");
  EXPECT_EQ(ObservationStem({.detector = "default", .target = "NGC 0891"}), "NGC_0891");
  EXPECT_EQ(ObservationStem({.detector = "default"}), "field");
}

}  // namespace
}  // namespace nightjar::test
