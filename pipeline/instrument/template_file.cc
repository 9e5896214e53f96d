#include "pipeline/instrument/template_file.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/flags.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/instrument/header_wcs.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/instrument/settings.h"
#include "pipeline/instrument/sky_images.h"
#include "pipeline/instrument/timing.h"
#include "pipeline/products/header_builder.h"
#include "pipeline/products/writer.h"

namespace nightjar {
namespace {

constexpr std::size_t kTemplateVariance = 1, kTemplateFlags = 2;  // places among the frame's images

RawImage MixedColours(const RawImage& cube, const std::array<float, 3>& shares) {
  if (cube.planes == 1) return cube;
  Image<float> grey = ToFloat(cube, 0);
  for (float& value : grey.pixels()) value *= shares[0];
  for (const int plane : {1, 2}) {
    const Image<float> colour = ToFloat(cube, plane);
    for (std::size_t k = 0; k < grey.pixels().size(); ++k)
      grey.pixels()[k] += shares.at(plane) * colour.pixels()[k];
  }
  return AsRawImage(grey);
}

RawImage FlagsOfAnyColour(const RawImage& cube) {
  if (cube.planes == 1) return cube;
  Image<Flags> all(cube.width, cube.height);
  for (int plane = 0; plane < cube.planes; ++plane) {
    const Image<float> colour = ToFloat(cube, plane);
    for (std::size_t k = 0; k < all.pixels().size(); ++k) {
      if (const float bits = colour.pixels()[k]; bits > 0 && bits <= UINT16_MAX)
        all.pixels()[k] |= static_cast<Flags>(bits);
    }
  }
  return AsRawImage(all);
}

// Pan-STARRS stores its stacks on an asinh scale.
RawImage LinearLight(const RawImage& image, const Header& header) {
  const std::optional<double> softening = header.Number("BSOFTEN"), offset = header.Number("BOFFSET");
  if (!softening || !offset) return image;
  Image<float> light = ToFloat(image, 0);
  for (float& value : light.pixels())
    value = static_cast<float>(*offset + 2 * *softening * std::sinh(value * std::numbers::ln10 / 2.5));
  return AsRawImage(light);
}

RawImage TemplateLight(const RawImage& image, const Header& header) {
  return LinearLight(MixedColours(image, {0.25F, 0.5F, 0.25F}), header);
}

absl::StatusOr<RawFrame> DescribeTemplate(const RawImage& format, const Header& header, const FitsFile* file,
                                          std::string_view name) {
  constexpr int kLeastSide = 32;
  if (format.planes != 1 && format.planes != 3)
    return BadInput("a template is one image or three colours, and this has {} planes", format.planes);
  if (std::min(format.width, format.height) < kLeastSide)
    return BadInput("it is {} x {} pixels, too small for a template", format.width, format.height);
  const absl::StatusOr<HeaderWcs> sky = ReadHeaderWcs(header, {}, format.width, format.height, file);
  if (!sky.ok())
    return BadInput("a template needs a WCS, and its own is unusable: {}", MessageOf(sky.status()));
  if (!sky->wcs)
    return BadInput("a template needs a WCS, and this has none: 'nightjar solve' can give it one");

  const Fields fields(header, ProfileFor(header, {}));
  FrameInfo stated;
  Warnings of_a_raw_frame;
  ReadSettings(fields, stated);
  ReadTiming(fields, stated, of_a_raw_frame);
  RawFrame frame{.warnings = sky->doubts, .cards = header.Cards()};
  FrameInfo& info = frame.info;
  info.name = ToUtf8(name), info.detector = kDefaultDetector;
  info.type = FrameType::kTemplate, info.type_reason = "it was named as one", info.is_master = true;
  info.target = stated.target, info.filter = stated.filter, info.start = stated.start;
  info.width = format.width, info.height = format.height;
  info.wcs = sky->wcs, info.distortion = sky->distortion;
  return frame;
}

const RawImage* TemplatePlane(const RawFrame& frame, std::size_t place) {
  return place < frame.images.size() && frame.images[place].width > 0 ? &frame.images[place] : nullptr;
}

}  // namespace

absl::StatusOr<RawFrame> ReadTemplate(const FitsFile& file, std::string_view name, bool with_pixels) {
  const std::vector<SkyImage> images = SkyImagesIn(file);
  if (images.empty()) return BadInput("it has no image");
  const Hdu* light = images[0].science;
  const Header& primary = file.hdus[0].header;
  const Header header = light->index == 0 ? primary : light->header.Inheriting(primary);
  NIGHTJAR_ASSIGN_OR_RETURN(const RawImage format, ImageFormat(*light));
  NIGHTJAR_ASSIGN_OR_RETURN(RawFrame frame, DescribeTemplate(format, header, &file, name));
  frame.warnings.insert(frame.warnings.end(), file.warnings.begin(), file.warnings.end());
  if (images.size() > 1) {
    frame.warnings.push_back(fmt::format(
        "only the first of its {} images is the template: 'nightjar mosaic' can join them", images.size()));
  }
  if (!with_pixels) return frame;

  frame.images.resize(kTemplateFlags + 1);
  NIGHTJAR_ASSIGN_OR_RETURN(const RawImage image, ReadImage(*light));
  frame.images[0] = TemplateLight(image, header);
  if (const Hdu* hdu = images[0].variance) {
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage variance, ReadImage(*hdu));
    frame.images[kTemplateVariance] = MixedColours(variance, {0.0625F, 0.25F, 0.0625F});
  }
  if (const Hdu* hdu = images[0].flags; hdu && primary.Logical(kProductKeyword) == true) {
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage flags, ReadImage(*hdu));
    frame.images[kTemplateFlags] = FlagsOfAnyColour(flags);
  }
  return frame;
}

absl::StatusOr<RawFrame> ReadTemplate(const RawImage& image, const Header& header, std::string_view name) {
  NIGHTJAR_ASSIGN_OR_RETURN(RawFrame frame, DescribeTemplate(image, header, nullptr, name));
  frame.images = {TemplateLight(image, header)};
  return frame;
}

const RawImage* TemplateVariance(const RawFrame& frame) {
  return TemplatePlane(frame, kTemplateVariance);
}

const RawImage* TemplateFlags(const RawFrame& frame) {
  return TemplatePlane(frame, kTemplateFlags);
}

}  // namespace nightjar
