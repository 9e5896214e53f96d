#include <fitsio.h>
#include <libdeflate.h>

#include <cmath>
#include <random>

#include "pipeline/base/bytes.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/pixels.h"
#include "tests/formats/fits_text.h"

namespace nightjar::test {
namespace {

Header HeaderOf(const Cards& cards) {
  return ParseFits(Bytes(ImageHdu(true, 1, 1, cards))).value().hdus[0].header;
}

std::string Gzipped(const std::string& bytes) {
  libdeflate_compressor* const compressor = libdeflate_alloc_compressor(1);
  std::string packed(libdeflate_gzip_compress_bound(compressor, bytes.size()), '\0');
  packed.resize(
      libdeflate_gzip_compress(compressor, bytes.data(), bytes.size(), packed.data(), packed.size()));
  libdeflate_free_compressor(compressor);
  return packed;
}

absl::StatusOr<RawImage> LastImage(const std::string& bytes, const FitsLimits& limits = {}) {
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseFits(Bytes(bytes), limits));
  return ReadImage(file.hdus.back());
}

// Replaces the value of the last card with this keyword.
std::string WithValue(std::string bytes, const std::string& keyword, const std::string& value) {
  return bytes.replace(bytes.rfind(Padded(keyword, 8, ' ') + '=') + 10, 70, Padded(value, 70, ' '));
}

TEST(Header, ReadsWhatCamerasWrite) {
  const Header header = HeaderOf(
      {"OBSERVER= Mabula Haverkamp / unquoted", "OBJECT  = 'Barnard's Star' / it's near",
       "NOTE    = 'O''Neil / x'", "exptime = '30,5'", "GAIN    =", "GAIN    = 1.5D0", "GAIN    = 7",
       "DATE-OBS= 19/05/94 / unquoted", "HIERARCH eso  DET DIT=+2.", "LONG    = 'one &'", "CONTINUE  'two&'",
       "CONTINUE  ' three' / joined", "SITE    = 'Cerro Pach\xf3n'", "EMPTY   = '   '", "COMMENT = 5",
       "OPEN    = 'no end", std::string("NUL     = 3\0\0\0", 14), "XBIN=2/binning", "EXPOSURETIME= 4"});
  EXPECT_EQ(header.Text("OBSERVER"), "Mabula Haverkamp");
  EXPECT_EQ(header.Text("OBJECT"), "Barnard's Star");
  EXPECT_EQ(header.Comment("OBJECT"), "it's near");
  EXPECT_EQ(header.Text("NOTE"), "O'Neil / x");
  EXPECT_EQ(header.Number("EXPTIME"), 30.5);
  EXPECT_EQ(header.Number("GAIN"), 1.5);
  EXPECT_EQ(header.Integer("GAIN"), std::nullopt);
  EXPECT_THAT(header.AllTexts("GAIN"), ElementsAre("1.5D0", "7"));
  EXPECT_EQ(header.Text("DATE-OBS"), "19/05/94");
  EXPECT_EQ(header.Integer("ESO DET DIT"), 2);
  EXPECT_EQ(header.Text("LONG"), "one two three");
  EXPECT_EQ(header.Text("SITE"), "Cerro Pachón");
  EXPECT_EQ(header.Text("OPEN"), "no end");
  EXPECT_EQ(header.Integer("NUL"), 3);
  EXPECT_EQ(header.Integer("XBIN"), 2);
  EXPECT_EQ(header.Integer("EXPOSURETIME"), 4);
  EXPECT_FALSE(header.Has("EMPTY"));
  EXPECT_FALSE(header.Has("COMMENT"));
}

TEST(Header, LongLinesSurviveAsContinuedCards) {
  for (std::size_t length = 60; length < 220; ++length) {
    std::string text(length, 'x');
    text[length / 2] = ' ';
    EXPECT_EQ(Header::FromCards(Cards{"OBJECT = '" + text + "''' / comment"}).Text("OBJECT"), text + "'");
  }
}

TEST(Text, NumbersAreWholeAndFinite) {
  for (const char* text : {"", "30s", "1e999", "nan", "inf", "0x10", "1,2,3", "+-1", "1 2"})
    EXPECT_EQ(ParseNumber(text), std::nullopt) << text;
  EXPECT_EQ(ParseNumber(" -.5d+1 "), -5);
}

TEST(Text, IsAlwaysValidUtf8) {
  EXPECT_EQ(ToUtf8("5\xb0 \xc3\xa9\t\xed\xa0\x80"), "5° é í\u00a0 ");
  EXPECT_EQ(ToAscii("Pachón \xe9 星"), "Pachon e ?");
}

TEST(Parser, PixelsAreASliceOfTheFile) {
  const SharedBytes file = Bytes(ImageHdu(true, 3, 2, {"BZERO   = '100'", "BSCALE  = 2D0", "BLANK   = 5"}));
  const RawImage image = ReadImage(ParseFits(file).value().hdus[0]).value();
  EXPECT_EQ(image.pixels.bytes.data(), file.bytes.data() + 2880);
  EXPECT_EQ(ToFloat(image)(1, 1), 108);
  EXPECT_TRUE(std::isnan(ToFloat(image)(2, 1)));
  EXPECT_EQ(MeanOf(image), 104);
}

TEST(Parser, NeedsEveryPixelButNoPadding) {
  const std::string whole = ImageHdu(true, 1024, 1024);
  EXPECT_EQ(LastImage(whole.substr(0, 2'100'032)).value().pixels.bytes.size(), 2U << 20);
  EXPECT_TRUE(IsTruncated(LastImage(whole.substr(0, 2'100'031)).status()));
}

TEST(Parser, EveryCutOfAFileIsTruncated) {
  const std::string plain = EmptyPrimary() + ImageHdu(false, 36, 40);
  for (const std::string& whole : {plain, Gzipped(plain)}) {
    ASSERT_TRUE(LastImage(whole).ok());
    for (std::size_t size = 2; size < whole.size(); size += 7) {
      EXPECT_TRUE(IsTruncated(ReadFrames(Bytes(whole.substr(0, size)), "a").status())) << size;
    }
  }
}

TEST(Parser, PassesOverNulPaddingTablesAndTrailingBytes) {
  std::string bytes = ImageHdu(true, 4, 4);
  const std::size_t end = bytes.find("END") + 3;
  bytes.replace(end, 2880 - end, 2880 - end, '\0');
  bytes += HduBytes({"XTENSION= 'BINTABLE'", "BITPIX  = 8", "NAXIS   = 2", "NAXIS1  = 100", "NAXIS2  = 20",
                     "PCOUNT  = 2000"},
                    std::string(4000, 'x'));
  EXPECT_EQ(MeanOf(LastImage(bytes + ImageHdu(false, 2, 2, {}, 10) + std::string(3000, '\xf7')).value()),
            11.5);
}

TEST(Parser, ReadsGzipInMembersAndWithATail) {
  const std::string plain = ImageHdu(true, 1000, 1200);
  for (const std::string& packed :
       {Gzipped(plain), Gzipped(plain.substr(0, 999)) + Gzipped(plain.substr(999)),
        Gzipped(plain) + std::string(9, '\0')}) {
    EXPECT_EQ(AsText(LastImage(packed).value().pixels.bytes), plain.substr(2880, 2'400'000));
  }
  std::string damaged = Gzipped(plain);
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_THAT(ErrorOf(LastImage(damaged)), HasSubstr("corrupt"));
}

TEST(Parser, NamesTheFileAndTheCause) {
  const std::string good = ImageHdu(true, 4, 4, {"BZERO   = 0"});
  const std::pair<std::string, std::string> cases[] = {
      {"<html>", "not a FITS file"},
      {"", "empty"},
      {WithValue(good, "BITPIX", "12"), "BITPIX is '12'"},
      {WithValue(good, "NAXIS1", "-4"), "NAXIS1 is '-4'"},
      {WithValue(good, "NAXIS1", "1.9"), "NAXIS1 is '1.9'"},
      {WithValue(good, "NAXIS2", "'" + std::string(60, 'x') + "'"), "NAXIS2 is 'xxx"},
      {WithValue(good, "NAXIS", "3"), "NAXIS3 is missing"},
      {WithValue(good, "BZERO", "'none'"), "BZERO is 'none'"},
      {WithValue(good, "NAXIS1", "2000000"), "limit of 100000 a side"},
      {WithValue(good, "NAXIS1", "9223372036854775807"), "limit of 100000 a side"},
      {WithValue(WithValue(good, "NAXIS1", "90000"), "NAXIS2", "90000"), "limit of 500000000 pixels"}};
  for (const auto& [bytes, cause] : cases) {
    EXPECT_THAT(ErrorOf(ReadFrames(Bytes(bytes), "n[1].fits")),
                AllOf(testing::StartsWith("n[1].fits: "), HasSubstr(cause)));
  }
}

TEST(Limits, EachIsNamed) {
  const std::string two = EmptyPrimary() + ImageHdu(false, 100, 100);
  EXPECT_THAT(ErrorOf(LastImage(two, {.max_hdus = 1})), HasSubstr("limit of 1 HDUs"));
  EXPECT_THAT(ErrorOf(LastImage(two, {.max_header_bytes = 160})), HasSubstr("limit of 160 bytes"));
  EXPECT_THAT(ErrorOf(LastImage(two, {.max_bytes = 10'000})), HasSubstr("limit of 10000 bytes"));
  EXPECT_THAT(ErrorOf(LastImage(Gzipped(two), {.max_bytes = 10'000})), HasSubstr("limit of 10000 bytes"));
  // A 150-megapixel camera is within them: only its pixels are missing here.
  EXPECT_TRUE(
      IsTruncated(LastImage(WithValue(WithValue(two, "NAXIS1", "14192"), "NAXIS2", "10640")).status()));
}

TEST(Limits, GzipIsNotUnpackedFarBeyondWhatTheHeadersAccountFor) {
  std::string tail;
  for (const std::string member = Gzipped(std::string(8 << 20, '\0')); tail.size() < 1000 * member.size();)
    tail += member;
  const SharedBytes bytes =
      Bytes(Gzipped(ImageHdu(true, 4, 4)) + tail);  // 8 GiB unpacked, which is past the limit
  EXPECT_TRUE(ParseFits(bytes).ok());
  EXPECT_THAT(ErrorOf(ParseFits(Bytes(tail))), HasSubstr("not a FITS file"));
}

struct Tiling {
  int codec, bitpix;
  std::vector<long> size, tile;
  int dither = SUBTRACTIVE_DITHER_1;
  float quantisation = 4, hcompress_scale = 0;
};

// A noisy image compressed by CFITSIO, and the values that CFITSIO reads back from it.
std::pair<std::string, std::vector<double>> Compress(Tiling tiling) {
  std::mt19937 random(tiling.codec + tiling.bitpix);
  long count = 1;
  for (const long length : tiling.size) count *= length;
  std::vector<double> values(count);
  const double top = tiling.bitpix == BYTE_IMG ? 250 : tiling.bitpix == LONG_IMG ? 1.6e7 : 30000;
  // CFITSIO overruns its own buffers when these two codecs meet pure noise.
  const bool roomy = tiling.codec != HCOMPRESS_1 && tiling.codec != PLIO_1;
  for (long i = 0; i < count; ++i) {
    // Constant stretches, noise and jumps, which each take their own path through a codec.
    const double noise = std::normal_distribution<>(100, 9)(random),
                 jump = std::uniform_real_distribution<>(0, top)(random);
    values[i] = i < count / 5                                 ? 7
                : i % 97 == 0                                 ? 0
                : i > count * 4 / 5 && (roomy || i % 41 == 0) ? jump
                                                              : noise;
    if (tiling.bitpix > 0) values[i] = std::floor(values[i]);
    if ((tiling.bitpix == SHORT_IMG || tiling.bitpix == LONG_IMG) && tiling.codec != PLIO_1) values[i] -= 100;
  }
  constexpr double kNull = -12345;
  if (tiling.bitpix < 0 && tiling.quantisation > 0) values[count / 2] = kNull;

  const std::string path = testing::TempDir() + fmt::format("tiles-{}.fits", getpid());
  fitsfile* file = nullptr;
  int status = 0, any_null = 0;
  double null = kNull, nan = NAN;
  fits_create_file(&file, ("!" + path).c_str(), &status);
  fits_set_compression_type(file, tiling.codec, &status);
  fits_set_tile_dim(file, static_cast<int>(tiling.tile.size()), tiling.tile.data(), &status);
  fits_set_quantize_level(file, tiling.quantisation, &status);
  fits_set_quantize_method(file, tiling.dither, &status);
  fits_set_dither_seed(file, 9990, &status);
  fits_set_hcomp_scale(file, tiling.hcompress_scale, &status);
  fits_create_img(file, tiling.bitpix, static_cast<int>(tiling.size.size()), tiling.size.data(), &status);
  // It compresses only from the image's own type.
  const auto write = [&]<class T>(int type, T flag) {
    std::vector<T> typed(values.begin(), values.end());
    fits_write_imgnull(file, type, 1, count, typed.data(), std::is_floating_point_v<T> ? &flag : nullptr,
                       &status);
  };
  if (tiling.bitpix == BYTE_IMG) write(TBYTE, std::uint8_t{});
  if (tiling.bitpix == SHORT_IMG) write(TSHORT, std::int16_t{});
  if (tiling.bitpix == USHORT_IMG) write(TUSHORT, std::uint16_t{});
  if (tiling.bitpix == LONG_IMG) write(TINT, 0);
  if (tiling.bitpix == FLOAT_IMG) write(TFLOAT, static_cast<float>(null));
  if (tiling.bitpix == DOUBLE_IMG) write(TDOUBLE, null);
  fits_close_file(file, &status);
  if (tiling.bitpix < 0 || tiling.hcompress_scale != 0) {
    fits_open_image(&file, path.c_str(), READONLY, &status);
    fits_read_img(file, TDOUBLE, 1, count, &nan, values.data(), &any_null, &status);
    fits_close_file(file, &status);
  }
  EXPECT_EQ(status, 0);
  const std::string bytes(AsText(ReadFile(path).value().bytes));
  std::remove(path.c_str());
  return {bytes, values};
}

std::vector<Tiling> Tilings() {
  std::vector<Tiling> tilings;
  for (const int codec : {RICE_1, GZIP_1, GZIP_2, HCOMPRESS_1, PLIO_1}) {
    for (const int bitpix : {BYTE_IMG, SHORT_IMG, USHORT_IMG, LONG_IMG, FLOAT_IMG, DOUBLE_IMG}) {
      if (codec == PLIO_1 && (bitpix < 0 || bitpix == USHORT_IMG)) continue;  // CFITSIO cannot write them
      tilings.push_back({codec, bitpix, {67, 45}, {67, codec == HCOMPRESS_1 ? 16 : 1}});
      tilings.push_back(
          {codec, bitpix, {80, 53}, {29, 19}, codec == HCOMPRESS_1 ? NO_DITHER : SUBTRACTIVE_DITHER_2});
    }
  }
  tilings.push_back({RICE_1, FLOAT_IMG, {150, 150}, {150, 150}});  // longer than the dither's sequence
  tilings.push_back({RICE_1, FLOAT_IMG, {40, 30}, {40, 1}, NO_DITHER});
  tilings.push_back({GZIP_2, FLOAT_IMG, {40, 30}, {40, 1}, NO_DITHER, 0});
  tilings.push_back({GZIP_1, DOUBLE_IMG, {40, 30}, {40, 1}, NO_DITHER, 0});
  tilings.push_back({RICE_1, SHORT_IMG, {20, 11, 5}, {8, 4, 2}});
  tilings.push_back({HCOMPRESS_1, LONG_IMG, {67, 45}, {67, 45}, NO_DITHER, 4, -20});
  return tilings;
}

TEST(Tiles, DecodeAsCfitsioEncodes) {
  for (const Tiling& tiling : Tilings()) {
    SCOPED_TRACE(fmt::format("codec {}, BITPIX {}, tile {}, dither {}", tiling.codec, tiling.bitpix,
                             tiling.tile[0], tiling.dither));
    const auto [bytes, values] = Compress(tiling);
    const auto image = LastImage(bytes);
    ASSERT_TRUE(image.ok()) << image.status();
    std::size_t i = 0, wrong = 0;
    for (int plane = 0; plane < image->planes; ++plane) {
      const Image<float> decoded = ToFloat(*image, plane);
      for (const float value : decoded.pixels()) {
        const auto expected = static_cast<float>(values[i++]);
        wrong += std::isnan(expected) ? !std::isnan(value) : value != expected;
      }
    }
    EXPECT_EQ(i, values.size());
    EXPECT_EQ(wrong, 0U);
  }
}

TEST(Tiles, HeadersThatKillCfitsioAreErrors) {
  const std::string good = Compress({RICE_1, SHORT_IMG, {40, 30}, {40, 1}}).first;
  const std::pair<std::string, std::string> faults[] = {{"ZNAXIS1", "'" + std::string(60, 'x') + "'"},
                                                        {"ZTILE1", "0"},
                                                        {"ZCMPTYPE", "'ZIP'"},
                                                        {"ZBITPIX", "7"},
                                                        {"TFORM1", "'1PZ'"}};
  for (const auto& [keyword, value] : faults)
    EXPECT_THAT(ErrorOf(LastImage(WithValue(good, keyword, value))), HasSubstr(keyword));
  EXPECT_THAT(ErrorOf(LastImage(WithValue(good, "ZVAL1", "0"))), HasSubstr("BLOCKSIZE 0"));
  EXPECT_THAT(ErrorOf(LastImage(WithValue(good, "ZNAXIS2", "90000"))), HasSubstr("needs 90000 tiles"));
  EXPECT_THAT(ErrorOf(LastImage(WithValue(good, "ZTILE1", "99"))), "");  // a tile may overhang
  EXPECT_THAT(ErrorOf(LastImage(WithValue(good, "PCOUNT", "100"))), HasSubstr("is corrupt"));
}

TEST(Tiles, DamagedBytesGiveAnErrorOrAWholeImage) {
  std::mt19937 random(1);
  int errors = 0;
  for (const Tiling& tiling : Tilings()) {
    const auto [good, values] = Compress(tiling);
    for (int trial = 0; trial < 20; ++trial) {
      std::string bytes = good;
      for (int i = 0; i < 8; ++i)
        bytes[2880 + random() % (bytes.size() - 2880)] = static_cast<char>(random());
      const auto image = LastImage(bytes);
      errors += !image.ok();
      if (!image.ok()) continue;
      EXPECT_EQ(image->pixels.bytes.size(),
                1ULL * image->width * image->height * image->planes * BytesPerPixel(image->type));
    }
  }
  EXPECT_GT(errors, 100);
}

TEST(Disk, KnowsFitsNames) {
  for (const char* name : {"a.FITS", "é [1].Fit", "d/a.fts", "a.fits.fz", "a.FITS.GZ", "a.gz", "a.fz"})
    EXPECT_TRUE(IsFitsName(name)) << name;
  for (const char* name : {"d/.a.fits", "a.fits.part", "a.png", "a.tar.gz", "a.log.gz", "a.log.1.gz", "fits"})
    EXPECT_FALSE(IsFitsName(name)) << name;
  EXPECT_EQ(FitsStem("raw/n.0031.FITS.gz"), "n.0031");
}

TEST(Disk, WritesWholeFilesAndOverwritesOnlyWhenAsked) {
  const std::filesystem::path folder = testing::TempDir() + fmt::format("disk-{}", getpid()),
                              path = folder / "a.fits(copy.fits)";
  std::filesystem::create_directory(folder);
  ASSERT_TRUE(WriteFile(path, AsBytes("one"), {.sync = true}).ok());
  EXPECT_TRUE(absl::IsAlreadyExists(WriteFile(path, AsBytes("two"))));
  EXPECT_EQ(AsText(MapFile(path).value().bytes), "one");
  ASSERT_TRUE(WriteFile(path, AsBytes("three"), {.overwrite = true}).ok());
  EXPECT_EQ(ReadTextFile(path).value(), "three");
  EXPECT_THAT(MessageOf(WriteFile(folder / "none" / "b", AsBytes(""))), HasSubstr("none/b: No such file"));
  EXPECT_THAT(ErrorOf(ReadFile(folder)), HasSubstr("not a regular file"));
  EXPECT_EQ(std::filesystem::remove_all(folder), 2U);
}

}  // namespace
}  // namespace nightjar::test
