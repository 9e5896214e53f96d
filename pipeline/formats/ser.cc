#include "pipeline/formats/ser.h"

#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/file.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/truncation.h"
#include "pipeline/formats/fits_draft.h"
#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

// Where each field of the header begins. Its numbers are little-endian.
enum SerField : std::size_t {
  kColourId = 18,
  kEndianFlag = 22,
  kWidth = 26,
  kHeight = 30,
  kDepth = 34,
  kFrameCount = 38,
  kObserver = 42,
  kCamera = 82,
  kTelescopeName = 122,
  kLocalTime = 162,
  kUtcTime = 170,
  kSerHeaderBytes = 178,
};
constexpr std::int32_t kRgbId = 100, kBgrId = 101;

std::int32_t SerNumber(const SharedBytes& file, SerField field) {
  return Load<std::int32_t>(&file.bytes[field], false);
}

std::string SerText(const SharedBytes& file, SerField field) {
  const std::string_view text = AsText(file.bytes.subspan(field, 40));
  return ToUtf8(Trimmed(text.substr(0, text.find('\0'))));
}

// From steps of 100 ns since the year 1. .NET keeps flags in the top two bits.
std::optional<absl::Time> SerTime(const std::byte* at) {
  constexpr std::int64_t kUnixEpoch = 621'355'968'000'000'000, kYear = 315'576'000'000'000;
  const std::int64_t ticks = (Load<std::int64_t>(at, false) & ((std::int64_t{1} << 62) - 1)) - kUnixEpoch;
  if (ticks < 0 || ticks > 200 * kYear) return std::nullopt;
  return absl::FromUnixNanos(100 * ticks);
}

// Empty for a frame that is no mosaic, and nullopt for an id that the format does not have.
std::optional<std::string> SerPattern(std::int32_t id) {
  constexpr std::pair<std::int32_t, const char*> kPatterns[] = {
      {0, ""},      {8, "RGGB"},  {9, "GRBG"},  {10, "GBRG"}, {11, "BGGR"}, {16, "CYYM"},
      {17, "YCMY"}, {18, "YMCY"}, {19, "MYYC"}, {kRgbId, ""}, {kBgrId, ""}};
  for (const auto& [known, pattern] : kPatterns) {
    if (id == known) return pattern;
  }
  return std::nullopt;
}

// The specification has a flag of 1 for little-endian words. The first programs wrote 0 for them and most
// have followed, but not all. So the pixels decide: read the wrong way, their noise is in the high byte.
bool HasBigEndianWords(const SerVideo& video, bool flag) {
  constexpr std::size_t kPairs = 4096;
  const std::size_t size = video.layout.bytes();
  const std::byte* const frame = &video.pixels.bytes[video.frames / 2 * size];
  const std::size_t apart = 4 * static_cast<std::size_t>(video.layout.format.planes);  // to the same colour
  double little = 0, big = 0;
  for (std::size_t at = 0; at + apart < size; at += 2 * (size / (2 * kPairs) | 1)) {
    const auto step = [&](bool big_endian) {
      return std::abs(Load<std::uint16_t>(frame + at, big_endian) -
                      Load<std::uint16_t>(frame + at + apart, big_endian));
    };
    little += step(false), big += step(true);
  }
  return std::max(little, big) > 2 * std::min(little, big) ? big < little : flag;
}

// The number after `key`, as FireCapture writes its settings in place of names: "fps=65.00gain=56exp=15.00".
double SettingIn(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return NAN;
  text.remove_prefix(at + key.size());
  return ParseNumber(text.substr(0, text.find_first_not_of("0123456789.,-"))).value_or(NAN);
}

std::string SerNameCards(const SharedBytes& file) {
  const std::string camera = SerText(file, kCamera), telescope = SerText(file, kTelescopeName);
  std::string cards = TextCard("OBSERVER", SerText(file, kObserver));
  cards += TextCard("INSTRUME", camera.substr(0, camera.find("temp=")));
  cards += NumberCard("CCD-TEMP", SettingIn(camera, "temp="));
  if (!Contains(telescope, "fps=")) return cards + TextCard("TELESCOP", telescope);
  return cards + NumberCard("EXPTIME", SettingIn(telescope, "exp=") / 1000, "[s]") +
         NumberCard("GAINRAW", SettingIn(telescope, "gain=")) +
         NumberCard("FPS", SettingIn(telescope, "fps="));
}

// Fills in `times`, and gives the first frame's.
std::optional<absl::Time> ReadStamps(const SharedBytes& file, SerVideo& video) {
  const std::optional<absl::Time> local = SerTime(&file.bytes[kLocalTime]),
                                  utc = SerTime(&file.bytes[kUtcTime]);
  const std::span trailer = file.bytes.subspan(kSerHeaderBytes + video.pixels.bytes.size());
  const std::size_t frames = video.frames;
  const std::optional<absl::Time> first =
      trailer.size() / 8 >= frames ? SerTime(trailer.data()) : std::nullopt;
  for (std::size_t k = 0; first && k < frames; ++k) {
    const std::optional<absl::Time> stamp = SerTime(&trailer[8 * k]);
    if (!stamp) break;
    video.times.push_back(absl::ToDoubleSeconds(*stamp - *first));
  }
  if (!first || video.times.size() < frames) {
    if (!trailer.empty())
      video.warnings.emplace_back("the SER file's time stamps are damaged, and are not used");
    video.times.clear();
    return utc;
  }
  // Stamps should be in UTC, but some programs write local time.
  const bool are_local = local && utc && absl::AbsDuration(*local - *utc) > absl::Minutes(10) &&
                         absl::AbsDuration(*first - *local) < absl::AbsDuration(*first - *utc);
  if (!are_local) return first;
  return *first + absl::Minutes(15) * std::llround(absl::ToDoubleMinutes(*utc - *local) / 15);
}

absl::StatusOr<ArrayLayout> SerLayout(const SharedBytes& file, const FitsLimits& limits) {
  const std::int32_t id = SerNumber(file, kColourId), depth = SerNumber(file, kDepth);
  const std::int32_t width = SerNumber(file, kWidth), height = SerNumber(file, kHeight);
  if (!SerPattern(id)) return BadInput("the SER file's colour id is {}, which the format does not have", id);
  if (depth < 1 || depth > 16) return BadInput("the SER file has {} bits a pixel, not 1 to 16", depth);
  if (width < 1 || height < 1) return BadInput("{} x {} is no size for an image", width, height);
  NIGHTJAR_RETURN_IF_ERROR(CheckImageSize(width, height, limits));
  return ArrayLayout{
      {depth > 8 ? PixelType::kUint16 : PixelType::kUint8, false, width, height, id >= kRgbId ? 3 : 1},
      id == kRgbId   ? ChannelOrder::kInterleaved
      : id == kBgrId ? ChannelOrder::kInterleavedBackwards
                     : ChannelOrder::kPlanar};
}

}  // namespace

bool IsSer(std::span<const std::byte> bytes) {
  return AsText(bytes).starts_with("LUCAM-RECORDER") || AsText(bytes).starts_with("INDI-RECORDER");
}

absl::StatusOr<SerVideo> ParseSer(const SharedBytes& file, const FitsLimits& limits) {
  if (file.bytes.size() < kSerHeaderBytes) return TruncatedFile("it ends within its SER header");
  SerVideo video{.frames = SerNumber(file, kFrameCount)};
  NIGHTJAR_ASSIGN_OR_RETURN(video.layout, SerLayout(file, limits));
  const std::size_t whole = (file.bytes.size() - kSerHeaderBytes) / video.layout.bytes();
  // Capture programs fill the count in when they close the file.
  if (video.frames < 1) {
    return TruncatedFile(
        fmt::format("its SER header counts {} frames, and it has room for {}, so the capture was not closed",
                    video.frames, whole));
  }
  if (std::cmp_greater(video.frames, std::min(limits.max_side, limits.max_bytes / video.layout.bytes())))
    return BadInput("it exceeds the limit of {} frames or {} bytes", limits.max_side, limits.max_bytes);
  if (std::cmp_less(whole, video.frames))
    return TruncatedFile(
        fmt::format("it has {} of the {} frames that its header promises", whole, video.frames));
  video.pixels = file.Slice(kSerHeaderBytes, video.frames * video.layout.bytes());
  const std::int32_t depth = SerNumber(file, kDepth);
  if (depth > 8) video.layout.format.big_endian = HasBigEndianWords(video, SerNumber(file, kEndianFlag) != 0);

  std::string cards = SerNameCards(file) + TextCard("ROWORDER", "TOP-DOWN") + NumberCard("BITDEPTH", depth);
  if (const auto start = ReadStamps(file, video)) cards += TextCard("DATE-OBS", IsoTime(*start), "[UTC]");
  const std::string pattern = SerPattern(SerNumber(file, kColourId)).value_or("");
  if (!pattern.empty()) cards += TextCard("BAYERPAT", pattern);
  if (video.layout.format.planes == 3) cards += TextCard("COLORSPC", "RGB");
  video.header = Header(SharedBytes::Own(std::move(cards)));
  return video;
}

}  // namespace nightjar
