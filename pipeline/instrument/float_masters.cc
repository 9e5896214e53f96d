#include "pipeline/instrument/float_masters.h"

#include <algorithm>

#include "pipeline/fits/text.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/frame/stored_type.h"

namespace nightjar {
namespace {

// The median of the middle row; NaN when that is undefined.
float TypicalValue(RawImage image) {
  const std::size_t row_bytes = static_cast<std::size_t>(image.width) * BytesPerPixel(image.type);
  image.pixels = image.pixels.Slice(image.height / 2 * row_bytes, row_bytes);
  image.height = 1;
  const Image<float> row = ToFloat(image);
  const auto values = row.pixels();
  const auto end =
      std::remove_if(values.begin(), values.end(), [](float value) { return std::isnan(value); });
  if (end == values.begin()) return NAN;
  const auto middle = values.begin() + (end - values.begin()) / 2;
  std::nth_element(values.begin(), middle, end);
  return *middle;
}

// Empty unless the file names a program that scales floats from 0 to 1.
std::string NormalisingProgram(const Header& header) {
  for (const char* keyword : {"PROGRAM", "SWMODIFY", "SWCREATE", "CREATOR"}) {
    std::string name = header.Text(keyword).value_or("");
    if (MatchesPattern(name, "Siril*") || MatchesPattern(name, "PixInsight*")) return name;
  }
  return {};
}

}  // namespace

bool HoldsFloatCalibration(const RawFrame& frame) {
  const FrameType type = frame.info.type;
  return (type == FrameType::kBias || type == FrameType::kDark || type == FrameType::kFlat) &&
         IsFloat(frame.images[0].type) && frame.images[0].planes == 1;
}

void JudgeFloatCalibration(const Fields& fields, RawFrame& frame) {
  if (fields.header().Has(kCeilingKeyword)) return;
  FrameInfo& info = frame.info;
  const float level = TypicalValue(frame.images[0]);
  if (info.type == FrameType::kFlat) {
    const bool lit = info.flat_kind != FlatKind::kLampOff;
    if (lit && level > 0.5f && level < 1.5f && !fields.Chooses(HeaderField::kCombined)) info.is_master = true;
    return;
  }
  const std::string program = NormalisingProgram(fields.header());
  if (program.empty() || !(level > 0 && level < 1)) return;
  for (RawImage& image : frame.images) {
    image.bscale *= 65535;
    image.bzero *= 65535;
  }
  frame.warnings.push_back(ToUtf8(program.substr(0, 40)) +
                           " writes values from 0 to 1, which are taken as 0 to 65535 ADU");
}

}  // namespace nightjar
