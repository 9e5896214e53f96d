#include "pipeline/instrument/spectrum.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/fits/text.h"
#include "pipeline/instrument/words.h"

namespace nightjar {
namespace {

bool HasWord(std::string_view text, std::string_view list) {
  return Mentions(text.substr(0, 80), list);
}

std::optional<FieldValue> SpectroscopicMode(const Header& header) {
  for (const char* keyword : {"ESO DPR TECH", "OBSTYPE", "IMAGETYP", "OBSMODE", "OBS_MODE", "OBS-MOD",
                              "INSTMODE", "INSMODE", "DETMODE"}) {
    const auto text = header.Text(keyword);
    if (text &&
        HasWord(*text,
                "spec spect spectra spectral spectrum spectro spectroscopy spectroscopic echelle "
                "longslit lss mos mxu ifu") &&
        !HasWord(*text, "image imaging img acq acquisition")) {
      return FieldValue{keyword, *text};
    }
  }
  for (const char* keyword : {"CTYPE1", "CTYPE2"}) {
    const auto text = header.Text(keyword);
    if (text && HasWord(*text, "wave awav wavelength lambda multispe")) return FieldValue{keyword, *text};
  }
  return std::nullopt;
}

std::optional<FieldValue> OpticInBeam(const Fields& fields) {
  for (FieldValue& value : fields.All(HeaderField::kDisperser)) {
    const bool out =
        HasWord(value.text,
                "open clear free empty none no out mirror direct image imaging air home hole f") ||
        ParseNumber(value.text).value_or(1) <= 0;
    if (!out) return std::move(value);
  }
  return std::nullopt;
}

}  // namespace

SpectrumHint ReadSpectrumHint(const Fields& fields, const FrameInfo& info) {
  using enum SpectrumHint::Strength;
  const bool lit = info.type == FrameType::kScience || info.type == FrameType::kFlat ||
                   info.type == FrameType::kSky || info.type == FrameType::kUnknown;
  const auto stated = fields.Switch(HeaderField::kSpectrum);
  if (!lit || stated == false) return {kImage};
  if (stated) return {kByProfile, "the profile says so"};
  if (const auto mode = SpectroscopicMode(fields.header())) return {kMode, mode->Quote()};
  if (const auto optic = OpticInBeam(fields)) return {kOptics, optic->Quote()};
  if (std::max(info.width, info.height) > 4 * std::min(info.width, info.height)) return {kShape};
  return {};
}

std::string SpectrumReason(const SpectrumHint& hint, FrameType type,
                           const std::optional<SceneSample>& sample) {
  using enum SpectrumHint::Strength;
  if (hint.strength == kImage) return {};
  if (hint.strength == kByProfile || (hint.strength == kMode && !sample)) return hint.quote;
  if (!sample) return {};
  // An image's flat shows up a detector's few bad columns as bands.
  const bool even = sample->low > 0.6 * sample->high && sample->noise * sample->noise > 0.1 * sample->level &&
                    sample->level > 1500 * sample->step;
  const int least = even ? std::max(3, sample->patches / 3) : 3;
  // A few knots of emission, or the zeroth orders of a grism, look like stars.
  const bool streaked =
      sample->streaks >= least && (!sample->HasStars() || sample->streaks > 10 * sample->stars);
  if (hint.strength == kMode || hint.strength == kOptics) {
    if (streaked) return hint.quote + ", and its light lies in bands";
    if (hint.strength == kMode)
      return sample->HasStars(3) && sample->stars > sample->streaks ? "" : hint.quote;
    const bool coloured = type == FrameType::kFlat && sample->low < 0.4 * sample->high;
    return coloured ? hint.quote + ", and it is far from evenly lit" : "";
  }
  const bool starless = !sample->HasStars() && !sample->HasSharpStars();
  return sample->banded && starless && streaked
             ? "it has no stars, and its light lies in bands across the frame"
             : "";
}

std::string SpectrumRefusal(const FrameInfo& info) {
  return fmt::format(
      "it is a spectrum, and only images are reduced: {}. If it is an image, give an --instrument profile "
      "with "
      "values.spectrum = false",
      info.spectrum_reason);
}

}  // namespace nightjar
