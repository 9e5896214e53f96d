// Values that are well formed, but that no instrument could mean.
#include <sys/resource.h>

#include "pipeline/base/bytes.h"
#include "pipeline/recipe/distortion.h"
#include "pipeline/recipe/layers.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

// Every row of the table points at the whole heap.
std::string SharedTiles(const Cards& image, int rows, const std::string& heap) {
  std::string table;
  const std::uint32_t cell[] = {SwapBytes(static_cast<std::uint32_t>(heap.size())), 0};
  for (int row = 0; row < rows; ++row) table += AsText(std::as_bytes(std::span(cell)));
  return EmptyPrimary() +
         HduBytes(Cards{"XTENSION= 'BINTABLE'", "BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 8",
                        fmt::format("NAXIS2  = {}", rows), fmt::format("PCOUNT  = {}", heap.size()),
                        "TFIELDS = 1", "TTYPE1  = 'COMPRESSED_DATA'", "TFORM1  = '1PB'", "ZIMAGE  = T",
                        "ZBITPIX = 8", "ZCMPTYPE= 'PLIO_1'"} +
                      image,
                  table + heap);
}

// A line of PLIO that sets the level to 1 + `raises`, one step at a time, and draws one pixel.
std::string PlioRaises(int raises) {
  std::vector<std::uint16_t> words = {0, 0, static_cast<std::uint16_t>(raises + 4)};
  words.insert(words.end(), raises, 0x2001);
  words.push_back(0x4001);
  for (std::uint16_t& word : words) word = SwapBytes(word);
  return std::string(AsText(std::as_bytes(std::span(words))));
}

TEST(WildValues, ATileIsNoLargerThanAPlaneMayBe) {
  const Cards cube = {"ZNAXIS  = 3", "ZNAXIS1 = 20000", "ZNAXIS2 = 20000", "ZNAXIS3 = 10", "ZTILE2  = 20000"};
  EXPECT_THAT(ErrorOf(ParseFits(Bytes(SharedTiles(cube + Cards{"ZTILE3  = 10"}, 1, PlioRaises(0))))),
              HasSubstr("a tile of 4000000000 pixels exceeds the limit of 500000000"));
  EXPECT_EQ(ErrorOf(ParseFits(Bytes(SharedTiles(cube, 10, PlioRaises(0))))), "");
}

TEST(WildValues, TilesMayShareBytesButNotWithoutEnd) {
  const Cards column = {"ZNAXIS  = 2", "ZNAXIS1 = 1", "ZNAXIS2 = 500"};
  const auto frames = ReadFrames(Bytes(SharedTiles(column, 500, PlioRaises(6))), "a.fits");
  EXPECT_EQ(AsText(frames.value()[0].images[0].pixels.bytes), std::string(500, 7));
  EXPECT_THAT(ErrorOf(ReadFrames(Bytes(SharedTiles(column, 500, PlioRaises(30000))), "a.fits")),
              HasSubstr("the tiles overlap"));
}

TEST(WildValues, ScalingFitsAFloat) {
  for (const std::string keyword : {"BSCALE", "BZERO"}) {
    EXPECT_THAT(
        ErrorOf(ReadFrames(Bytes(ImageHdu(true, 4, 2, {keyword + " = 1e308", "NDIT = 10"})), "a.fits")),
        HasSubstr("a.fits: " + keyword + " is 1e+308"));
  }
  EXPECT_THAT(ErrorOf(ReadFrame({.width = 1, .height = 1, .bscale = 1e308, .pixels = Bytes("ab")}, {}, "a")),
              HasSubstr("unusable"));
  EXPECT_EQ(FrameWith({"BZERO = 9223372036854775808"}).images[0].bzero, 0x1p63);
}

TEST(WildValues, ImpossibleGainsAndNoisesAreUnknown) {
  const RawFrame one = FrameWith({"GAIN = 1e-320 / ADU/e", "RDNOISE = 1e300"});
  EXPECT_EQ(one.amplifiers[0].gain, std::nullopt);
  EXPECT_EQ(one.amplifiers[0].read_noise, std::nullopt);
  EXPECT_THAT(WarningsOf(one), HasSubstr("a read noise of 1e+300 is impossible"));

  const RawFrame two =
      FrameWith({"DATASECA= '[1:20,1:20]'", "DATASECB= '[21:40,1:20]'", "GAINA = 1e300", "GAINB = 1.5"});
  EXPECT_EQ(two.amplifiers[0].gain, std::nullopt);
  EXPECT_EQ(two.amplifiers[1].gain, 1.5);
  EXPECT_THAT(WarningsOf(two), HasSubstr("a gain of 1e+300 is impossible"));
}

TEST(WildValues, GiveNoWcsThatCannotBeInverted) {
  const Cards tan = {"OBJECT = M31", "CTYPE1 = 'RA---TAN'", "CTYPE2 = 'DEC--TAN'", "CRVAL1 = 10",
                     "CRVAL2 = 41",  "CRPIX1 = 20",         "CRPIX2 = 10"};
  const RawFrame needles = FrameWith(tan + Cards{"CD1_1 = 1e308", "CD2_2 = 1e-316"});
  EXPECT_FALSE(needles.info.wcs || needles.info.pointing);
  EXPECT_THAT(WarningsOf(needles), HasSubstr("the WCS is ignored"));
  EXPECT_TRUE(FrameWith(tan + Cards{"CD1_1 = 1e-5", "CD2_2 = 64e-5"}).info.wcs);  // binned 1 x 64

  const Cards keck = {"CURRINST= 'NIRC2'", "CAMNAME = 'wide'", "ROTMODE = 'position angle'", "RA = 10",
                      "DEC = 5"};
  EXPECT_TRUE(FrameWith(keck + Cards{"ROTPOSN = 10", "INSTANGL= 0.7"}).info.wcs);
  EXPECT_FALSE(FrameWith(keck + Cards{"ROTPOSN = 1e308", "INSTANGL= -1e308"}).info.wcs);
  EXPECT_EQ(FrameWith({"XPIXSZ = 1e-320", "FOCALLEN= 1e9"}).info.pixel_scale, std::nullopt);
}

TEST(WildValues, DistortionCoefficientsCannotOverflow) {
  EXPECT_THAT(ErrorOf(ParseDistortionFile("poly\n0\n1e308\n0\n\n0\n0\n1\n", "optics.txt")),
              HasSubstr("optics.txt: a coefficient of 1e+308 is beyond the limit"));
  EXPECT_THAT(ErrorOf(ResolveRecipe("distortion = {x = [0, 1, 0], y = [-1e300, 0, 1]}")),
              HasSubstr("a coefficient of -1e+300"));
}

TEST(WildValues, TextThatTomlsParserAssertsAgainstIsAnError) {
  for (const char* text : {"[!", "[[[a]]]", "[.]", "a = [}"})
    EXPECT_THAT(ErrorOf(ResolveRecipe(text)), HasSubstr("the recipe, line 1: not valid TOML")) << text;
}

TEST(WildValues, ALongTableNameIsNotCopiedForEachKey) {
  // That would be 1.8 GB.
  std::string text = '[' + std::string(120'000, 'a') + "]\n";
  for (int key = 0; key < 15'000; ++key) text += fmt::format("{}=1\n", key);
  const auto peak_kilobytes = [] {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kilobytes();
  EXPECT_THAT(ErrorOf(ResolveRecipe(text)), HasSubstr("line 2: unknown key 'aaaa"));
  EXPECT_LT(peak_kilobytes() - before, 500'000);
}

}  // namespace
}  // namespace nightjar::test
