// Templates as surveys and Nightjar write them.
#include "pipeline/instrument/template_file.h"

#include "pipeline/frame/pixels.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

const Cards kTemplateWcs = {"CTYPE1  = 'RA---TAN'", "CTYPE2  = 'DEC--TAN'", "CRVAL1  = 150",
                            "CRVAL2  = 2",          "CRPIX1  = 1",          "CRPIX2  = 1",
                            "CD1_1   = -1E-4",      "CD2_2   = 1E-4"};

absl::StatusOr<std::vector<RawFrame>> ReadAsTemplate(const std::string& file) {
  return ReadFrames(Bytes(file), "deep.fits", {.type = FrameType::kTemplate});
}

std::string CubeOfTemplate(int planes) {
  std::string data;
  for (int plane = 0; plane < planes; ++plane) data.append(32 * 32, static_cast<char>(4 << 2 * plane));
  return HduBytes(Cards{"SIMPLE  = T", "BITPIX  = 8", "NAXIS   = 3", "NAXIS1  = 32", "NAXIS2  = 32",
                        fmt::format("NAXIS3  = {}", planes)} +
                      kTemplateWcs,
                  data);
}

TEST(TemplateFile, TakesSciWithItsVarianceButNoStrangersFlags) {
  const auto frames =
      ReadAsTemplate(EmptyPrimary({"FILTER  = 'r'"}) + ImageHdu(false, 40, 32, {"EXTNAME = 'VAR'"}, 500) +
                     ImageHdu(false, 40, 32, Cards{"EXTNAME = 'SCI'"} + kTemplateWcs, 7) +
                     ImageHdu(false, 40, 32, {"EXTNAME = 'DQ'"}));
  ASSERT_TRUE(frames.ok()) << frames.status();
  ASSERT_EQ(frames->size(), 1);
  const RawFrame& frame = frames->front();
  EXPECT_EQ(frame.info.filter, "r");
  EXPECT_NEAR(frame.info.wcs->ToSky({0, 10}).dec, 2.001, 1e-9);
  EXPECT_EQ(ToFloat(frame.images[0])(0, 0), 7);
  EXPECT_EQ(ToFloat(*TemplateVariance(frame))(0, 0), 500);
  EXPECT_EQ(TemplateFlags(frame), nullptr);
}

TEST(TemplateFile, GivesLinearGreyLight) {
  const auto soft =
      ReadAsTemplate(ImageHdu(true, 32, 32, kTemplateWcs + Cards{"BSOFTEN = 100", "BOFFSET = 3"}));
  EXPECT_NEAR(ToFloat(soft.value()[0].images[0])(5, 0), 3 + 100 * (100 - 0.01), 0.01);
  EXPECT_EQ(ToFloat(ReadAsTemplate(CubeOfTemplate(3)).value()[0].images[0])(3, 3), (4 + 2 * 16 + 64) / 4.0);
}

TEST(TemplateFile, RefusesWhatCannotBeOneByName) {
  for (const auto& [file, words] : {std::pair(ImageHdu(true, 32, 32), "needs a WCS"),
                                    {ImageHdu(true, 8, 8, kTemplateWcs), "too small"},
                                    {CubeOfTemplate(2), "2 planes"},
                                    {EmptyPrimary(), "no image"}}) {
    EXPECT_THAT(MessageOf(ReadAsTemplate(file).status()),
                testing::AllOf(testing::StartsWith("deep.fits: "), testing::HasSubstr(words)));
  }
}

}  // namespace
}  // namespace nightjar::test
