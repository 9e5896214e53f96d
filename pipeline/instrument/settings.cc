#include "pipeline/instrument/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/status.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/values/section.h"
#include "pipeline/instrument/spectrograph.h"
#include "pipeline/instrument/words.h"

namespace nightjar {
namespace {

bool IsEmptySlot(std::string_view name) {
  const std::vector<std::string> words = WordsOf(name);
  return words.empty() || IsOneOf(words[0], "open clear empty none free air pupil");
}

// What is in the beam, without the wheels' empty slots: "Ks" for "Ks + clear".
std::string ReadFilter(const Fields& fields) {
  std::vector<std::string> names;
  const std::vector<FieldValue> wheels = fields.All(HeaderField::kFilterWheels);
  const std::string whole = wheels.empty() || !wheels[0].by_profile ? fields.Text(HeaderField::kFilter) : "";
  for (const std::string_view name : Split(whole, "+")) names.emplace_back(Trimmed(name));
  if (!whole.empty() && std::none_of(names.begin(), names.end(), IsEmptySlot)) return whole;
  if (names.empty()) {
    for (const FieldValue& wheel : wheels) names.push_back(ToUtf8(wheel.text.substr(0, 80)));
    // Wheel positions beside their names add nothing.
    const auto is_number = [](const std::string& name) { return ParseNumber(name).has_value(); };
    if (!std::all_of(names.begin(), names.end(), is_number)) std::erase_if(names, is_number);
  }
  if (std::all_of(names.begin(), names.end(), IsEmptySlot)) return names.empty() ? "" : names[0];
  std::erase_if(names, IsEmptySlot);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return fmt::format("{}", fmt::join(names, "+"));
}

bool IsInfrared(const Fields& fields, const FrameInfo& info) {
  if (const auto stated = fields.Switch(HeaderField::kInfrared)) return *stated;
  if (DispersesInfrared(fields)) return true;
  const std::string hardware = LowerCase(info.sensor + ' ' + info.instrument);
  for (const std::string_view array :
       {"hawaii", "h1rg", "h2rg", "h4rg", "hgcdte", "insb", "ingaas", "aladdin", "nicmos"}) {
    if (Contains(hardware, array)) return true;
  }
  for (const std::string_view part : Split(info.filter, "+")) {
    std::vector<std::string> words = WordsOf(part);
    std::erase_if(words, [](const std::string& word) { return IsOneOf(word, "band filter mko mass 2"); });
    if (words.empty()) continue;
    // "JC V" is Johnson and Cousins's, "K line" is calcium's, and "H a" is H-alpha.
    const bool balmer = words[0] == "h" && words.size() > 1 && IsOneOf(words[1], "a alpha b beta");
    if (balmer || (words.size() > 1 && IsOneOf(words[1], "u v r i line"))) continue;
    if (IsOneOf(words[0],
                "j js jcont jx k ks kp kc kshort kprime kcont klong kspec hk hcont brg brgamma pab "
                "pabeta feii")) {
      return true;
    }
    // Optical filters have these names too. L prime is written Lp, and LP is light pollution or long pass.
    const bool ambiguous = IsOneOf(words[0], "h hc jc br pa fe mp") || Trimmed(part) == "Lp";
    if (ambiguous && !FromCaptureProgram(fields.header()) && !fields.First(HeaderField::kOverscanSection))
      return true;
  }
  return false;
}

int WholeNumber(std::optional<double> value, int fallback) {
  return value && std::abs(*value) < 1e7 ? static_cast<int>(std::lround(*value)) : fallback;
}

void ReadGeometry(const Fields& fields, FrameInfo& info) {
  const std::string both = fields.Text(HeaderField::kBinning);
  const auto parts = Split(both, " xX,*[]");
  const auto binning = [&](HeaderField field, std::size_t axis) {
    auto value = fields.Number(field);
    if (!value && !parts.empty()) value = ParseNumber(parts[std::min(axis, parts.size() - 1)]);
    return std::max(std::abs(WholeNumber(value, 1)), 1);
  };
  info.bin_x = binning(HeaderField::kBinX, 0);
  info.bin_y = binning(HeaderField::kBinY, 1);

  const Rect read = ParseSection(fields.header().Text("CCDSEC").value_or("")).value_or(HeaderSection()).rect;
  info.window_x = WholeNumber(fields.Number(HeaderField::kWindowX), read.x);
  info.window_y = WholeNumber(fields.Number(HeaderField::kWindowY), read.y);
}

// With the word that tells the engine how to collapse a cube.
std::string ReadReadMode(const Fields& fields) {
  std::string mode = LowerCase(fields.Text(HeaderField::kReadMode));
  const auto says = [&](std::initializer_list<std::string_view> parts) {
    return std::any_of(parts.begin(), parts.end(),
                       [&](std::string_view part) { return Contains(mode, part); });
  };
  if (says({"mcds", "mndr", "multiple corr"})) return "fowler";
  if (says({"cds", "fowler", "ramp"})) return mode;
  if (says({"utr", "multiaccum"})) return "ramp";
  if (says({"double"})) return "cds (" + mode + ")";
  return mode;
}

std::string ReadGainSetting(const Fields& fields) {
  std::vector<FieldValue> values = fields.All(HeaderField::kGainSetting);
  if (values.empty() && !fields.Ignores(HeaderField::kGainSetting)) values = fields.All(HeaderField::kGain);
  std::vector<std::string> parts;
  for (const FieldValue& value : values) {
    // Elsewhere an OFFSET may well be the telescope's.
    if (value.keyword == "OFFSET" && !value.by_profile && !FromCaptureProgram(fields.header())) continue;
    const auto number = ParseNumber(value.text);
    parts.push_back(number ? fmt::format("{:.4g}", *number) : LowerCase(ToUtf8(value.text.substr(0, 40))));
  }
  return fmt::format("{}", fmt::join(parts, "/"));
}

std::optional<double> ReadTemperature(const Fields& fields, bool infrared) {
  const auto value = fields.Number(HeaderField::kTemperature);
  if (!value || *value <= -273 || *value > 400) return std::nullopt;
  return *value > (infrared ? 0 : 70) ? *value - 273.15 : *value;  // no detector is that hot in Celsius
}

// Without the black level, which adds to the pixels and does not multiply them.
void ReadGainCards(const Fields& fields, FrameInfo& info) {
  if (fields.Ignores(HeaderField::kGainSetting)) return;
  for (const HeaderField field : {HeaderField::kGainSetting, HeaderField::kGain}) {
    for (const FieldValue& value : fields.All(field)) {
      if (!value.keyword.empty() && !IsOneOf(value.keyword, "OFFSET BLKLEVEL"))
        info.gain_cards.emplace_back(value.keyword, ToUtf8(value.text.substr(0, 40)));
    }
  }
}

// A name or a slot's number. A wheel's encoder would part frames of one filter.
bool CanNameFilter(std::string_view text) {
  const std::optional<double> number = ParseNumber(text);
  return !number || (*number >= 0 && *number <= 20 && *number == std::floor(*number));
}

// The card that looks most like the filter's, by its keyword and by its value.
std::optional<FieldValue> FindPossibleFilter(const Fields& fields) {
  // A spectrograph often has no filter, and its 'B' is a beam or an arm.
  if (const Optics optics = ReadOptics(fields); optics.disperser && optics.slit) return std::nullopt;
  if (fields.Ignores(HeaderField::kFilter)) return std::nullopt;
  const Header& header = fields.header();
  std::optional<FieldValue> best;
  int most = 0;
  for (std::size_t i = 0; i < header.size(); ++i) {
    const std::string keyword = UpperCase(SplitCard(header.card(i)).keyword);
    if (ToUtf8(keyword) != keyword) continue;  // a damaged card, which no message or profile could name
    const FieldValue value = {keyword, header.Text(keyword).value_or("")};
    const bool by_keyword = Contains(keyword, "FILT") || Contains(keyword, "FLTR") ||
                            Contains(keyword, "WHEEL") || keyword.ends_with("BAND") ||
                            IsOneOf(keyword, "BANDPASS BANDNAME FWPOS FW_POS FWNAME");
    const bool by_value =
        IsOneOf(value.text, "U B V R I Rc Ic g r i z g' r' i' z' Ha Halpha OIII SII Red Green Blue");
    // Andor's SPSNFLTR is a filter of noise.
    if ((!by_keyword && !by_value) || Contains(keyword, "TEMP") ||
        IsOneOf(keyword, "OBJECT OBSERVER NODPOS NOD_POS NODBEAM BEAM FRAMEID SPSNFLTR") ||
        IsEmptySlot(value.text) || IsPlaceholder(value.text) || header.Logical(keyword))
      continue;
    const int evidence = (by_keyword ? 3 : 0) + (by_value ? 2 : 0) + (CanNameFilter(value.text) ? 1 : 0) +
                         (ParseNumber(value.text) ? 0 : 1);
    if (evidence > most) best = value, most = evidence;
  }
  return best;
}

}  // namespace

void ReadSettings(const Fields& fields, FrameInfo& info) {
  info.telescope = fields.Text(HeaderField::kTelescope);
  info.instrument = fields.Text(HeaderField::kInstrument);
  info.sensor = fields.Text(HeaderField::kSensor);
  info.target = fields.Text(HeaderField::kTarget);
  info.filter = ReadFilter(fields);
  info.infrared = IsInfrared(fields, info);
  ReadGeometry(fields, info);
  info.read_mode = ReadReadMode(fields);
  info.gain_setting = ReadGainSetting(fields);
  info.temperature = ReadTemperature(fields, info.infrared);
  if (const auto card = info.filter.empty() ? FindPossibleFilter(fields) : std::nullopt;
      card && CanNameFilter(card->text))
    info.possible_filter = ToUtf8(card->text.substr(0, 80));
  info.serial_number = fields.Text(HeaderField::kSerialNumber);
  info.focal_length = fields.Positive(HeaderField::kFocalLength);
  info.rotator_angle = fields.Number(HeaderField::kRotatorAngle);
  ReadGainCards(fields, info);
}

bool FromCaptureProgram(const Header& header) {
  return header.Has("SWCREATE") || header.Has("XPIXSZ") || header.Has("XBINNING");
}

void NoteUnreadFilter(const Fields& fields, Warnings& warnings) {
  const std::optional<FieldValue> card = FindPossibleFilter(fields);
  if (!card) return;
  warnings.push_back(
      fmt::format("no filter was found, though {}, {}: give an --instrument profile with keywords.filter = "
                  "\"{}\", or = [] if there is no filter",
                  card->Quote(),
                  CanNameFilter(card->text) ? "by which flats and stacks are kept apart"
                                            : "so frames of all filters share flats and stacks",
                  card->keyword));
}

bool IsPossibleGain(double gain) {
  return gain > 1e-6 && gain < 1e6;
}

bool IsPossibleReadNoise(double noise) {
  return noise > 0 && noise < 1e9;
}

std::optional<double> ReadGain(const Fields& fields, Warnings& warnings) {
  const std::optional<StatedGain> stated = FindGain(fields, warnings);
  return stated ? std::optional(stated->gain) : std::nullopt;
}

std::optional<StatedGain> FindGain(const Fields& fields, Warnings& warnings) {
  std::optional<FieldValue> setting;
  for (const FieldValue& value : fields.All(HeaderField::kGain)) {
    const double gain = ParseNumber(value.text).value_or(0) * fields.Factor(HeaderField::kGain).value_or(1);
    if (!IsPossibleGain(gain)) continue;
    if (value.by_profile || fields.Factor(HeaderField::kGain) || value.keyword.starts_with('E'))
      return StatedGain{gain, value};
    std::string comment = fields.Comment(value);
    std::erase(comment, ' ');
    if (Contains(comment, "adu/e") || Contains(comment, "dn/e") || Contains(comment, "adupere"))
      return StatedGain{1 / gain, value};
    if (Contains(comment, "/adu") || Contains(comment, "/dn") || Contains(comment, "electron"))
      return StatedGain{gain, value};
    // CMOS cameras have settings such as 100 or 139.
    const bool whole = gain == std::floor(gain);
    if (gain <= (whole && FromCaptureProgram(fields.header()) ? 9 : 30)) return StatedGain{gain, value, true};
    setting = value;
  }
  if (setting)
    warnings.push_back(setting->Quote() +
                       ", taken as a camera setting and not as e/ADU; give those with --set detector.gain=");
  return std::nullopt;
}

absl::Status RefuseColour(const Fields& fields, const FrameInfo& info, int planes) {
  if (fields.Ignores(HeaderField::kBayerPattern)) return absl::OkStatus();
  const auto refuse = [](std::string_view kind, const FieldValue& evidence) {
    return BadInput(
        "a colour ({}) frame, which Nightjar does not reduce: {}. If the camera is monochrome, give an "
        "--instrument profile with keywords.bayer_pattern = []",
        kind, evidence.Quote());
  };
  const std::string_view kind = planes == 3 ? "RGB" : "Bayer";
  for (const FieldValue& value : fields.All(HeaderField::kBayerPattern)) {
    if (!IsOneOf(LowerCase(value.text), "0 f false n no off mono monochrome gray grey grayscale invalid"))
      return refuse(kind, value);
  }
  if (IsOneOf(UpperCase(info.filter), "RGGB BGGR GRBG GBRG BAYER OSC CFA"))
    return refuse(kind, {"FILTER", info.filter});
  for (const char* keyword : {"CTYPE3", "COLORSPC", "CSPACE"}) {
    const std::string text = fields.header().Text(keyword).value_or("");
    if (planes > 1 && Contains(UpperCase(text), "RGB")) return refuse("RGB", {keyword, text});
  }
  if (planes == 3 && !info.infrared && FromCaptureProgram(fields.header()))
    return refuse("RGB", {"NAXIS3", "3"});
  return absl::OkStatus();
}

}  // namespace nightjar
