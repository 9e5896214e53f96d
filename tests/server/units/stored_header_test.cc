#include "server/storage/stored_header.h"

#include <gtest/gtest.h>

#include "pipeline/frame/spectrograph_setup.h"

namespace nightjar {
namespace {

FrameInfo ArcWithEverySortOfMember() {
  FrameInfo info = {
      .name = std::string("a\0b", 3), .type = FrameType::kArc, .is_master = true, .width = 2048};
  info.temperature = -20.5;
  info.start = absl::FromUnixSeconds(-86400) + absl::Nanoseconds(5) / 4;
  info.wcs = Wcs{{150, 2}, Affine::Shift(3, 4), "FK5"};
  info.distortion = std::make_shared<Distortion>(Distortion{.order = 2, .y = {0, 0, 0, 0.25}});
  info.applied.dark = true;
  info.gain_cards = {{"GAIN", "120"}, {"EGAIN", ""}};
  info.spectrograph = std::make_shared<SpectrographSetup>(SpectrographSetup{.slit = "long", .centre = 5500});
  info.equinox = 1950;
  return info;
}

TEST(StoredHeader, ReadsBack) {
  const FrameInfo given = ArcWithEverySortOfMember();
  const FrameInfo read = ParseStoredHeader(EncodeHeader(given)).value_or(FrameInfo());
  EXPECT_EQ(std::tie(read.name, read.type, read.is_master, read.width, read.temperature, read.exposure,
                     read.start, read.applied, read.gain_cards, read.equinox),
            std::tie(given.name, given.type, given.is_master, given.width, given.temperature, given.exposure,
                     given.start, given.applied, given.gain_cards, given.equinox));
  ASSERT_TRUE(read.wcs && read.distortion && read.spectrograph);
  EXPECT_EQ(read.wcs.value_or(Wcs()).to_plane.dy, 4);
  EXPECT_EQ(read.wcs.value_or(Wcs()).system, "FK5");
  EXPECT_EQ(read.distortion->y[3], 0.25);
  EXPECT_EQ(read.spectrograph->slit, "long");
  EXPECT_EQ(read.spectrograph->centre, 5500);
}

TEST(StoredHeader, IsRefusedAtAnyOtherLengthOrLayout) {
  std::string bytes = EncodeHeader(ArcWithEverySortOfMember());
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(ParseStoredHeader(bytes.substr(0, size)));
  EXPECT_FALSE(ParseStoredHeader(bytes + '\0'));
  ++bytes[0];
  EXPECT_FALSE(ParseStoredHeader(bytes));
}

}  // namespace
}  // namespace nightjar
