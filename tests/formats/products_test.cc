#include <fitsio.h>
#include <png.h>

#include <random>

#include "pipeline/frame/pixels.h"
#include "pipeline/products/preview.h"
#include "pipeline/products/table_csv.h"
#include "pipeline/products/writer.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

Image<float> Noise(int width, int height) {
  std::mt19937 random(3);
  Image<float> image(width, height);
  for (float& value : image.pixels()) value = std::normal_distribution<float>(100, 2)(random);
  return image;
}

Product Awkward() {
  Product product{.science = Noise(301, 251), .variance = Noise(301, 251), .flags = Image<Flags>(301, 251)};
  product.science(1, 0) = NAN;
  product.flags(300, 250) = 0x8001;
  product.keywords = {{"OBJECT", "Pachón's " + std::string(200, 'x'), "long"},
                      {"DEPTH", NAN},
                      {"EXPTIME", 1e21},
                      {"NAXIS", std::int64_t{9}},
                      {"a long name", true}};
  product.history = {"flat 星\n" + std::string(150, 'y'), ""};
  product.inherited_cards = {"BZERO   = 32768",
                             "BSCALE  = 1",
                             "BLANK   = 0",
                             "OBJECT  = 'raw'",
                             "BUNIT   = 'ADU'",
                             "DATE-OBS= '19/05/94'",
                             "DATE-END= 'soon'",
                             "OBSERVER= Mabula H",
                             "observer= 'twice'",
                             "TELESCOP= 200",
                             "AIRMASS = 1,5d0",
                             "BIASSEC = '[1:2,1:2]'",
                             "CRPIX1C = 3",
                             "EPOCH   = 2000",
                             "MJD-OBS = '51000'",
                             "T*MP    = 5",
                             "TFORM1  = '1PB'",
                             "SITE    = '5\xb0'",
                             "HIERARCH ESO DET DIT = 2",
                             "NOTHING =",
                             "CHECKSUM= 'stale'",
                             "free text"};
  product.wcs = Wcs{{150, -30}, {-1e-4, 2e-5, 0.03, 2e-5, 1e-4, -0.01}};
  auto distortion = std::make_shared<Distortion>(Distortion{.order = 3, .origin = {150, 125}});
  distortion->x[Distortion::Term(2, 1)] = 90;
  distortion->y[Distortion::Term(0, 2)] = -40;
  product.distortion = distortion;
  return product;
}

class Products : public testing::Test {
 protected:
  ~Products() override { std::filesystem::remove(path_); }

  // fitsverify checks the checksums too, and its exit code counts warnings as well as errors.
  bool Verifies() const {
    return std::system(fmt::format("fitsverify -q {0} >/dev/null || fitsverify {0}", path_).c_str()) == 0;
  }

  const std::string path_ = testing::TempDir() + fmt::format("product-{}.fits", getpid());
};

TEST_F(Products, AreValidWhateverTheyInherit) {
  const Product product = Awkward();
  ASSERT_TRUE(WriteProduct(path_, product).ok());
  EXPECT_TRUE(Verifies());

  fitsfile* file = nullptr;
  int status = 0, hdus = 0;
  float last = 0;
  Flags last_flag = 0;
  char* object = nullptr;
  fits_open_diskfile(&file, path_.c_str(), READONLY, &status);
  fits_get_num_hdus(file, &hdus, &status);
  fits_read_key_longstr(file, "OBJECT", &object, nullptr, &status);
  fits_movabs_hdu(file, 2, nullptr, &status);
  fits_read_img(file, TFLOAT, 301 * 251, 1, nullptr, &last, nullptr, &status);
  fits_movabs_hdu(file, 4, nullptr, &status);
  fits_read_img(file, TUSHORT, 301 * 251, 1, nullptr, &last_flag, nullptr, &status);
  fits_close_file(file, &status);
  ASSERT_EQ(status, 0);
  EXPECT_EQ(hdus, 4);
  EXPECT_EQ(object, "Pachon's " + std::string(200, 'x'));
  EXPECT_EQ(last, product.science(300, 250));
  EXPECT_EQ(last_flag, 0x8001);
  fits_free_memory(object, &status);
}

TEST_F(Products, HoldTablesOfEveryTypeThatCfitsioReadsBack) {
  TableExtension table{"SOURCES",
                       {{"NAME", "", std::vector<std::string>{"a", "Pachón"}},
                        {"RA", "deg", std::vector<double>{NAN, 150.125}},
                        {"FLUX", "adu/s", std::vector<float>{1, -2.5}},
                        {"ID", "", std::vector<std::int64_t>{0, 1LL << 40}},
                        {"FLAGS", "", std::vector<std::int32_t>{0, -7}}},
                       {{"NAXIS2", std::int64_t{9}}, {"APERTURE", 3.0}}};
  Product product{.science = Noise(5, 4),
                  .extensions = {table, TableExtension{"NONE", {{"X", "", {}}}},
                                 ImageExtension{"PSF", AsRawImage(Noise(3, 3))}}};
  ASSERT_TRUE(WriteProduct(path_, product).ok());
  EXPECT_TRUE(Verifies());

  fitsfile* file = nullptr;
  int status = 0, hdus = 0;
  std::array<char, 16> name = {};
  char* names = name.data();
  std::array<double, 4> numbers = {};
  fits_open_diskfile(&file, path_.c_str(), READONLY, &status);
  fits_get_num_hdus(file, &hdus, &status);
  fits_movabs_hdu(file, 3, nullptr, &status);
  fits_read_col(file, TSTRING, 1, 2, 1, 1, nullptr, &names, nullptr, &status);
  for (int k = 0; k < 4; ++k)
    fits_read_col(file, TDOUBLE, k + 2, 2, 1, 1, nullptr, &numbers[k], nullptr, &status);
  fits_close_file(file, &status);
  ASSERT_EQ(status, 0);
  EXPECT_EQ(hdus, 5);
  EXPECT_STREQ(names, "Pachon");
  EXPECT_EQ(numbers, (std::array{150.125, -2.5, 1099511627776.0, -7.0}));

  table.columns[2].values = std::vector<float>{1};
  product.extensions = {table};
  EXPECT_THAT(WriteProduct(path_, product, {.overwrite = true}).ToString(),
              testing::HasSubstr("2 rows in NAME and 1 in FLUX"));
}

TEST_F(Products, DropWhatNoLongerHolds) {
  const FitsFile file = ParseFits(EncodeProduct(Awkward())).value();
  for (const char* keyword : {"BZERO", "BSCALE", "BLANK", "BIASSEC", "CRPIX1C", "DEPTH", "DATE-END"}) {
    EXPECT_FALSE(file.hdus[0].header.Has(keyword) || file.hdus[1].header.Has(keyword)) << keyword;
  }
  const Header& science = file.hdus[1].header;
  EXPECT_EQ(science.Text("BUNIT"), "adu/s");
  EXPECT_EQ(science.Text("DATE-OBS"), "1994-05-19");
  EXPECT_EQ(science.Text("AIRMASS"), "1.5");
  EXPECT_EQ(science.Text("OBSERVER"), "Mabula H");
  EXPECT_EQ(file.hdus[3].header.Integer("DQCOSMIC"), flag::kCosmicRay);
}

TEST_F(Products, ArePassedOverUnlessNamedAsAMaster) {
  const Product product = Awkward();
  const SharedBytes bytes = EncodeProduct(product);
  EXPECT_TRUE(DescribeFile(bytes, "a")->is_product);
  EXPECT_THAT(ErrorOf(ReadFrames(bytes, "a")), HasSubstr("own products"));
  const FrameInfo info = ReadFrames(bytes, "a", {.type = FrameType::kFlat}).value().at(0).info;
  EXPECT_TRUE(info.is_master);
  // SIP is about the reference pixel, which is not the distortion's origin.
  const Point corner{300, 0};
  EXPECT_LT(SeparationInDegrees(info.wcs->ToSky((*info.distortion)(corner)),
                                product.wcs->ToSky((*product.distortion)(corner))),
            1e-11);
}

TEST_F(Products, PlainImagesKeepTheirTypeAndScaling) {
  Image<std::uint16_t> pixels(3, 1);
  pixels(1, 0) = 65535;
  pixels(2, 0) = 9;
  RawImage image = AsRawImage(pixels);
  image.blank = 9;
  ASSERT_TRUE(WriteImage(path_, image, {.keywords = {{"IMAGETYP", "dark"}}}).ok());
  EXPECT_TRUE(Verifies());
  const RawFrame frame = ReadFrames(ReadFile(path_).value(), "a").value()[0];
  EXPECT_EQ(frame.info.type, FrameType::kDark);
  EXPECT_EQ(MeanOf(frame.images[0]), 32767.5);
}

TEST(Preview, ZScaleFollowsTheSkyAndNotTheStars) {
  const Image<float> image = Noise(200, 200);
  for (int i = 0; i < 200; ++i) {
    image(i, i) = 1e6;
    image(i, 0) = NAN;
  }
  const DisplayLimits limits = ZScale(image);
  // astropy's ZScaleInterval gives 93 to 112 for such noise.
  EXPECT_NEAR(limits.low, 93, 2);
  EXPECT_NEAR(limits.high, 112, 2);
  EXPECT_LT(ZScale(Image<float>(5, 5)).low, ZScale(Image<float>(5, 5)).high);
}

TEST(TableCsv, KeepsEveryDigitOfAnIdentifier) {
  Product product;
  product.extensions.emplace_back(
      TableExtension{"STARS", {{"ID", "", std::vector<std::int64_t>{4472832130942575873}}}});
  EXPECT_EQ(ProductCsv(EncodeProduct(product)).value(), "ID\n4472832130942575873\n");
}

TEST(Preview, ShowsTheLastRowOnTop) {
  const Image<float> image(4, 4);
  image(0, 2) = image(1, 2) = image(0, 3) = 10;
  image(1, 3) = NAN;
  const std::string bytes = PreviewPng(image, DisplayLimits{0, 20}, 2).value();
  png_image png = {.version = PNG_IMAGE_VERSION};
  ASSERT_TRUE(png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()));
  std::vector<png_byte> grey(PNG_IMAGE_SIZE(png));
  ASSERT_TRUE(png_image_finish_read(&png, nullptr, grey.data(), 0, nullptr));
  EXPECT_THAT(grey, ElementsAre(128, 0, 0, 0));
}

}  // namespace
}  // namespace nightjar::test
