// The input is a file. One that begins with '#' is shorthand for a file without its padding, in which a
// mutation of one card does not shift the rest: headers, a card to a line and without END, alternate with
// their data, with a line "==" between them.
#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/gzip.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/instrument/recording.h"
#include "pipeline/instrument/starting_profile.h"
#include "pipeline/instrument/template_file.h"
#include "tests/fuzz/properties.h"
#include "tests/fuzz/targets.h"

namespace nightjar::fuzz {
namespace {

// Small, so that inputs reach them, and so that run.sh can call any allocation far beyond them a finding.
// Gzip is unpacked in steps only above 1 MiB.
const ReadOptions kOptions = {.limits = {.max_pixels = 12'000,
                                         .max_side = 200,
                                         .max_header_bytes = 2 * kBlockBytes,
                                         .max_hdus = 6,
                                         .max_bytes = 1200 << 10}};

std::string Expanded(std::string_view shorthand) {
  std::string file;
  bool is_header = true;
  for (const std::string_view part : Pieces(shorthand, "\n==\n")) {
    file.resize(PaddedSize(file.size()));
    if (is_header) {
      for (const std::string_view line : Pieces(part, "\n")) {
        const std::size_t end = file.size() + kCardBytes;
        file.append(line).resize(end, ' ');
      }
      CloseHeader(file);
    } else {
      file += part;
    }
    is_header = !is_header;
  }
  return file;
}

void RequireWithinLimits(const FitsFile& file, const FitsLimits& limits) {
  NIGHTJAR_REQUIRE(!file.hdus.empty() && file.hdus.size() <= limits.max_hdus);
  std::size_t bytes = 0;
  for (const Hdu& hdu : file.hdus) {
    const std::size_t pixels = Rect{0, 0, hdu.width, hdu.height}.area();
    NIGHTJAR_REQUIRE(pixels <= limits.max_pixels);
    NIGHTJAR_REQUIRE(std::cmp_less_equal(std::max({hdu.width, hdu.height, hdu.planes}), limits.max_side));
    NIGHTJAR_REQUIRE(hdu.header.size() * kCardBytes <= limits.max_header_bytes);
    bytes += pixels * hdu.planes * std::abs(hdu.bitpix) / 8;
  }
  NIGHTJAR_REQUIRE(bytes <= limits.max_bytes);
}

// The daemon stores each detector alone, and reduces what it has stored.
void RequireSameWhenCut(const SharedBytes& bytes, const RawFrame& frame) {
  const auto cut = CutDetector(bytes, "a.fits", frame.info.detector, kOptions);
  NIGHTJAR_REQUIRE(cut.ok());
  ReadOptions roomier = kOptions;
  roomier.stored_type = frame.info.type;           // or a cube's planes would be judged anew
  roomier.limits.max_header_bytes += kBlockBytes;  // for the cards that name the detector
  const auto alone = ReadFrames(*cut, "a.fits", roomier);
  NIGHTJAR_REQUIRE(alone.ok() && alone->size() == 1);
  const RawFrame& same = alone->front();
  NIGHTJAR_REQUIRE(same.info.detector == frame.info.detector && same.images.size() == frame.images.size());
  NIGHTJAR_REQUIRE(same.info.width == frame.info.width && same.info.height == frame.info.height);
  for (std::size_t i = 0; i < frame.images.size(); ++i)
    NIGHTJAR_REQUIRE(AsText(same.images[i].pixels.bytes) == AsText(frame.images[i].pixels.bytes));
}

void RequireSoundTemplate(const SharedBytes& bytes) {
  const auto frames = ReadFrames(bytes, "a.fits", {.type = FrameType::kTemplate, .limits = kOptions.limits});
  if (!frames.ok()) return RequireClearError(frames.status(), "a.fits");
  NIGHTJAR_REQUIRE(frames->size() == 1 && frames->front().info.wcs);
  const RawFrame& frame = frames->front();
  for (const RawImage* plane : {frame.images.data(), TemplateVariance(frame), TemplateFlags(frame)}) {
    if (!plane) continue;
    const Image<float> values = ToFloat(*plane);
    NIGHTJAR_REQUIRE(plane->planes == 1 && values.width == frame.info.width &&
                     values.height == frame.info.height);
  }
}

}  // namespace

void CheckFits(std::string_view input) {
  const SharedBytes bytes = ExactCopy(input.starts_with('#') ? Expanded(input.substr(1)) : input);
  // Whatever a header promises, checking it takes no memory, even under the daemon's own limits.
  if (!IsGzip(bytes.bytes)) {
    if (const auto file = ParseFits(bytes); file.ok()) RequireWithinLimits(*file, {});
  }
  RequireSoundTemplate(bytes);
  const auto frames = ReadFrames(bytes, "a.fits", kOptions);
  if (!frames.ok()) return RequireClearError(frames.status(), "a.fits");

  NIGHTJAR_REQUIRE(!frames->empty());
  for (const RawFrame& frame : *frames) {
    RequireSoundFrame(frame);
    for (const RawImage& image : frame.images) ToFloat(image, image.planes - 1);
  }
  if (Recording::Find(ParseImageFile(bytes, kOptions.limits).value(), "a.fits", kOptions).value()) return;

  const auto file = ParseStillImages(bytes, kOptions.limits);
  NIGHTJAR_REQUIRE(file.ok());
  RequireWithinLimits(*file, kOptions.limits);
  FileSummary summary;
  NIGHTJAR_REQUIRE(SurveyFile(*file, "a.fits", kOptions, summary).ok());
  NIGHTJAR_REQUIRE(summary.frames.size() == frames->size());
  NIGHTJAR_REQUIRE(ParseProfile(StartingProfile(*file, "camera").value(), "camera").ok());
  for (const RawFrame& frame : *frames) {
    if (frames->size() > 1) RequireSameWhenCut(bytes, frame);
  }
}

}  // namespace nightjar::fuzz
