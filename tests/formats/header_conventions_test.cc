#include "pipeline/frame/names.h"
#include "pipeline/frame/pixels.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

TEST(HeaderConventions, OpticalFiltersAreNotTakenForInfraredOnes) {
  const auto infrared = [](const char* filter, const Cards& more = {}) {
    return FrameWith(more + Cards{fmt::format("FILTER  = '{}'", filter)}).info.infrared;
  };
  for (const char* filter : {"LP", "lp", "LP 610", "UV+LP", "LPS-D1", "L-Pro", "JC V", "K line", "H-alpha"})
    EXPECT_FALSE(infrared(filter)) << filter;
  for (const char* filter : {"Lp", "Ks", "J", "H", "Br gamma", "Mp"}) EXPECT_TRUE(infrared(filter)) << filter;
  for (const char* filter : {"Lp", "H", "Fe", "HC"})
    EXPECT_FALSE(infrared(filter, {"XPIXSZ  = 3.8"})) << filter;
  EXPECT_TRUE(infrared("LP", {"DETECTOR= 'Aladdin 3'"}));
}

TEST(HeaderConventions, TimeunitGivesTheExposuresUnit) {
  const std::tuple<Cards, double, bool> cases[] = {{{"XPOSURE = 2.5", "TIMEUNIT= 'min'"}, 150, false},
                                                   {{"XPOSURE = 0.5", "TIMEUNIT= 'd'"}, 43200, false},
                                                   {{"EXPTIME = 30", "TIMEUNIT= 's'"}, 30, false},
                                                   {{"EXPTIME = 30 / [s]", "TIMEUNIT= 'd'"}, 30, false},
                                                   {{"EXPOSURE= 0.01 / [d] time on source"}, 864, false},
                                                   {{"EXPTIME = 500", "TIMEUNIT= 'ms'"}, 0.5, true},
                                                   {{"EXPTIME = 30", "TIMEUNIT= 'd'"}, 30, true},
                                                   {{"XPOSURE = 30", "TIMEUNIT= 'ticks'"}, 30, true}};
  for (const auto& [cards, seconds, doubted] : cases) {
    const RawFrame frame = FrameWith(cards + Cards{"IMAGETYP= 'Light'"});
    EXPECT_DOUBLE_EQ(frame.info.exposure.value(), seconds) << cards[0];
    EXPECT_EQ(WarningsOf(frame).find("TIMEUNIT") != std::string::npos, doubted) << cards[0];
  }
}

TEST(HeaderConventions, PicttypeIsANumber) {
  int number = 0;
  for (const char* type : {"science", "bias", "dark", "flat"}) {
    const RawFrame frame = FrameWith({fmt::format("PICTTYPE= {}", ++number), "EXPTIME = 0.5"});
    EXPECT_EQ(NameOf(frame.info.type), type);
    EXPECT_EQ(WarningsOf(frame), "");
  }
  EXPECT_EQ(FrameWith({"PICTTYPE= 0"}).info.type, FrameType::kUnknown);
}

TEST(HeaderConventions, AnExtensionMayRefuseToInherit) {
  const auto file = [](const char* inherit) {
    const Cards own = {inherit, "IMAGETYP= 'Light'"};
    return Bytes(EmptyPrimary({"FILTER  = 'Ks'", "INHERIT = F"}) +
                 ImageHdu(false, 8, 8, own + Cards{"CCDNUM  = 1"}) +
                 ImageHdu(false, 8, 8, own + Cards{"CCDNUM  = 2"}));
  };
  EXPECT_EQ(ReadFrames(file("INHERIT = T"), "a").value()[1].info.filter, "Ks");
  EXPECT_EQ(ReadFrames(file("COMMENT"), "a").value()[1].info.filter, "Ks");
  const RawFrame alone = ReadFrames(CutDetector(file("INHERIT = F"), "a", "2").value(), "a").value()[0];
  EXPECT_EQ(alone.info.filter, "");
  EXPECT_EQ(alone.info.detector, "2");
  EXPECT_THAT(WarningsOf(alone), AllOf(HasSubstr("FILTER"), HasSubstr("values.inherit")));
  const ReadOptions inheriting{.profile = ResolveProfile("values.inherit = true").value()};
  EXPECT_EQ(ReadFrames(file("INHERIT = F"), "a", inheriting).value()[0].info.filter, "Ks");
}

TEST(HeaderConventions, UnsignedPlioTilesAreReadByTheirWritersConvention) {
  const auto read = [](int stored, const std::string& label) {
    // One row of the table, and then the line: its header, the level, and a run of four pixels.
    std::string data;
    for (const int word :
         {0, 10, 0, 0, 0, 7, -100, 10, 0, 0, 0, 0x1000 + stored % 4096, stored / 4096, 0x4004})
      data += {static_cast<char>(word >> 8), static_cast<char>(word)};
    const Cards cards = {"XTENSION= 'BINTABLE'", "BITPIX  = 8",    "NAXIS   = 2",
                         "NAXIS1  = 8",          "NAXIS2  = 1",    "PCOUNT  = 20",
                         "GCOUNT  = 1",          "TFIELDS = 1",    "TTYPE1  = 'COMPRESSED_DATA' / " + label,
                         "TFORM1  = '1PI(10)'",  "ZIMAGE  = T",    "ZBITPIX = 16",
                         "ZNAXIS  = 2",          "ZNAXIS1 = 4",    "ZNAXIS2 = 1",
                         "ZCMPTYPE= 'PLIO_1'",   "BZERO   = 32768"};
    return MeanOf(ReadFrames(Bytes(EmptyPrimary() + HduBytes(cards, data)), "a").value()[0].images[0]);
  };
  EXPECT_EQ(read(5, "label for field 1"), 32773);
  EXPECT_EQ(read(5, "label for field   1"), 5);
  EXPECT_EQ(read(40000, ""), 40000);
}

}  // namespace
}  // namespace nightjar::test
