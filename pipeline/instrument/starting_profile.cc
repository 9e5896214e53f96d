#include "pipeline/instrument/starting_profile.h"

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/instrument/detectors.h"
#include "pipeline/instrument/profile_rules.h"
#include "pipeline/recipe/toml.h"

namespace nightjar {
namespace {

constexpr std::string_view kExamples = R"(
[values]  # in place of the header's
# gain = 1.5        # e/ADU
# read_noise = 5    # e
# saturation = 60000
# data_section = "[1:2048,1:2048]"
# overscan_section = "[2049:2080,1:2048]"
# infrared = false

[factors]  # for a number in another unit
# exposure = 0.001

[types]  # the camera's own words for its frames
# flat = ["FF*"]

[recipe]
# base = "ccd"
# linearity.coefficients = [1, 2e-6]
# distortion.file = "distortion.txt"
)";

std::string AsToml(std::string_view text) {
  return FormatToml(TomlText(std::string(text)));
}

std::string KeywordLines(const Fields& fields) {
  std::string found, missing;
  for (std::size_t i = 0; i < FieldDefinitions().size(); ++i) {
    const std::string_view name = FieldDefinitions()[i].name;
    if (const auto value = fields.First(static_cast<HeaderField>(i))) {
      found += fmt::format("# {:36} # {}\n", fmt::format("{} = {}", name, AsToml(value->keyword)),
                           ToUtf8(value->text.substr(0, 60)));
    } else if (IsOneOf(
                   name,
                   "type target filter exposure date gain read_noise saturation overscan_section ra dec")) {
      missing += fmt::format("# {} = \"KEYWORD\"\n", name);
    }
  }
  return "# Found, with the values in that file:\n" + found +
         (missing.empty() ? "" : "# Not found:\n" + missing);
}

}  // namespace

absl::StatusOr<std::string> StartingProfile(const FitsFile& file, std::string_view name) {
  Warnings ignored;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto detectors, FindDetectors(file, nullptr, ignored));
  const Fields& fields = detectors[0].headers[0];
  if (!fields.profile().match.empty()) {
    std::string text(fields.profile().built_in_text);
    const std::string old_name = AsToml(fields.profile().name);
    return text.replace(text.find(old_name), old_name.size(), AsToml(name));
  }
  std::string text = fmt::format(
      "# Use with --instrument. Uncomment and edit what the generic rules get wrong.\nname = {}\n",
      AsToml(name));
  if (const auto instrument = fields.First(HeaderField::kInstrument)) {
    text += fmt::format("match = {{ {} = {} }}\n", instrument->keyword, AsToml(instrument->text));
  }
  return fmt::format("{}\n[keywords]\n{}{}", text, KeywordLines(fields), kExamples);
}

}  // namespace nightjar
