#include "pipeline/instrument/words.h"

#include <algorithm>
#include <optional>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

constexpr std::string_view kTwilight = "twilight twi twil sky dusk dawn evening morning";
constexpr std::string_view kFillers =
    "frame frames field fields image images img file files data exposure exposures exp raw cal cals calib "
    "calibs "
    "calibration calibrations master masters combined dome lamp lamps screen panel wall on off sec secs "
    "second "
    "seconds min bin gain iso temp band filter red green blue lum luminance clear halpha oiii sii utc "
    "current level "
    "pixel pixels pix map mask set seq long short high low johnson cousins sloan sdss bessel bessell harris "
    "prime quartz halogen dither";
constexpr std::string_view kPrefixes[] = {"master", "dome",  "sky",  "twilight", "twi",
                                          "lamp",   "super", "flat", "dark"};
constexpr std::string_view kSuffixes[] = {"frames", "frame", "fields", "field", "off", "on"};

std::optional<FrameType> TypeOfWord(std::string_view word) {
  if (IsOneOf(word, "bias biases zero zeros zeroes mbias")) return FrameType::kBias;
  if (IsOneOf(word, "dark darks drk mdark")) return FrameType::kDark;
  if (IsOneOf(word, "flat flats dflat dflats sflat sflats tflat tflats mflat nflat")) return FrameType::kFlat;
  if (IsOneOf(word, "badpix badpixel badpixels bpm")) return FrameType::kBadPixels;
  if (IsOneOf(word, "light lights object objects obj science sci target expose standard std"))
    return FrameType::kScience;
  return std::nullopt;
}

bool IsKnown(std::string_view word) {
  return TypeOfWord(word) || IsOneOf(word, kTwilight) || IsOneOf(word, kFillers);
}

// Parts compounds, such as "masterdomeflat", when every part is known.
std::vector<std::string> Parted(std::string_view word) {
  if (IsKnown(word)) return {std::string(word)};
  if (word.size() > 24) return {};
  for (const std::string_view prefix : kPrefixes) {
    auto parts = word.starts_with(prefix) ? Parted(word.substr(prefix.size())) : std::vector<std::string>();
    if (parts.empty()) continue;
    parts.emplace_back(prefix == "super" ? "master" : prefix);
    return parts;
  }
  for (const std::string_view suffix : kSuffixes) {
    const std::string_view stem = word.substr(0, word.size() - suffix.size());
    if (word.ends_with(suffix) && IsKnown(stem)) return {std::string(stem), std::string(suffix)};
  }
  return {};
}

}  // namespace

std::vector<std::string> WordsOf(std::string_view text) {
  std::vector<std::string> words;
  char previous = ' ';
  for (const char c : ToAscii(text)) {
    const bool capital_after_small = IsLetter(c) && UpperCase(c) == c && UpperCase(previous) != previous;
    const bool continues =
        (IsDigit(c) && IsDigit(previous)) || (IsLetter(c) && IsLetter(previous) && !capital_after_small);
    if (IsLetter(c) || IsDigit(c))
      (continues ? words.back() : words.emplace_back()) += static_cast<char>(c | 0x20);
    previous = c;
  }
  return words;
}

TypeWords ReadTypeWords(std::string_view text, std::string_view filter) {
  TypeWords result;
  const std::vector<std::string> filter_words = WordsOf(filter);
  std::vector<std::string> words;
  // "M31 offset" and "HD 1234 offset" are places on the sky.
  bool after_name = false, named = false;
  for (const std::string& word : WordsOf(text.substr(0, 256))) {
    if (IsDigit(word[0])) continue;
    if (word == "offset") after_name = named;
    named = true;
    const std::vector<std::string> parts = Parted(word);
    words.insert(words.end(), parts.begin(), parts.end());
    if (word == "no" || word == "not" || word == "without") return {.plain = false};
    if (word == "bad" || word == "offset" || word == "blank") words.push_back(word);
    // Filters and units are a letter or two.
    const bool harmless = !parts.empty() || word.size() <= 2 || IsOneOf(word, "bad offset blank") ||
                          std::find(filter_words.begin(), filter_words.end(), word) != filter_words.end();
    result.plain = result.plain && harmless;
  }
  const auto has = [&](std::string_view list) {
    return std::any_of(words.begin(), words.end(),
                       [&](const std::string& word) { return IsOneOf(word, list); });
  };
  const auto names = [&](FrameType type) {
    return std::any_of(words.begin(), words.end(),
                       [&](const std::string& word) { return TypeOfWord(word) == type; });
  };
  // In this order, because a "dark flat" is a dark.
  for (const FrameType type : {FrameType::kBadPixels, FrameType::kDark, FrameType::kBias, FrameType::kFlat}) {
    if (result.type == FrameType::kUnknown && names(type)) result.type = type;
  }
  if (result.type == FrameType::kUnknown) {
    if (has("bad") && has("pix pixel pixels")) {
      result.type = FrameType::kBadPixels;
    } else if (result.plain && (has("twilight twi dome") || (has("lamp lamps") && has("on off")))) {
      result.type = FrameType::kFlat;
    } else if (has("sky")) {
      result.type = FrameType::kSky;
    } else if (names(FrameType::kScience)) {
      result.type = FrameType::kScience;
    } else if (words.size() == 1 && has("offset") && result.plain && !after_name) {
      result.type = FrameType::kBias;
    }
  }
  result.twilight = has(kTwilight) || has("sflat sflats tflat tflats");
  result.lamp_off = has("off");
  result.master = has("master masters combined mbias mdark mflat nflat");
  return result;
}

bool Mentions(std::string_view text, std::string_view list) {
  return std::ranges::any_of(WordsOf(text), [&](const std::string& word) { return IsOneOf(word, list); });
}

}  // namespace nightjar
