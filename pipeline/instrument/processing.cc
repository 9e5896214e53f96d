#include "pipeline/instrument/processing.h"

#include <algorithm>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

// Whether any of the cards records a step as done. IRAF and ccdproc write a note or a file's name, Hubble's
// pipelines COMPLETE, and Las Cumbres' 1.
bool RecordsStep(const Header& header, std::initializer_list<const char*> keywords) {
  return std::ranges::any_of(keywords, [&](const char* keyword) {
    const std::string text = LowerCase(header.Text(keyword).value_or(""));
    return !IsPlaceholder(text) && !text.starts_with("no ") && !text.starts_with("not ") &&
           !IsOneOf(text, "0 -1 f false n no off omit perform skip skipped incomplete");
  });
}

// Siril and PixInsight name each master in a line of HISTORY.
void ReadCalibrationHistory(const Header& header, AppliedCalibration& applied) {
  for (std::size_t i = 0; i < header.size(); ++i) {
    if (!header.card(i).starts_with("HISTORY")) continue;
    const std::string line = LowerCase(header.card(i));
    for (const auto& [name, done] :
         {std::pair("bias", &applied.bias), {"dark", &applied.dark}, {"flat", &applied.flat}}) {
      if (!Contains(line, "calibrat") || !Contains(line, name)) continue;
      *done = *done || Contains(line, std::string("calibrated with a master ") + name) ||
              Contains(line, std::string("imagecalibration.master") + name + ".filename");
    }
  }
}

}  // namespace

StoredUnit UnitNamed(std::string_view name) {
  std::string letters = LowerCase(name);
  std::ranges::replace_if(
      letters, [](char c) { return !IsLetter(c); }, ' ');
  const std::vector<std::string_view> words = Split(letters, " ");
  const auto has = [&](std::string_view list) {
    return std::ranges::any_of(words, [&](std::string_view word) { return IsOneOf(word, list); });
  };
  using enum StoredUnit::Quantity;
  StoredUnit unit{.per_second = has("s sec secs second seconds cps"), .per_coadd = has("coadd coadds")};
  if (has("jy mjy ujy njy kjy jansky janskys sr arcsec beam erg ergs w nw mw watt watts k mk kelvin mag "
          "maggy "
          "maggies nmgy nanomaggy nanomaggies rayleigh rayleighs flam fnu cm")) {
    return {kPhysical};
  }
  const std::size_t first = name.find_first_not_of(" ([");
  const bool scaled =
      first != std::string_view::npos && name[first] >= '0' && name[first] <= '9' && !has("bit bits");
  if (scaled || has("ms msec millisecond us ks min minute h hr hour d day")) return {kUnknown};
  if (has("adu adus dn du count counts ct cts cnt cnts cps")) return unit;
  if (has("electron electrons photoelectrons photon photons ph el") || (!words.empty() && words[0] == "e")) {
    unit.quantity = kElectrons;
    return unit;
  }
  const bool vague =
      words.empty() || has("data pixel pixels value values relative arbitrary raw uncalibrated");
  return {vague ? kAdu : kUnknown};
}

bool IsUnitless(const FrameInfo& info) {
  return info.type == FrameType::kBadPixels || info.type == FrameType::kLinearity ||
         (info.type == FrameType::kFlat && info.is_master);
}

StoredUnit UnitOfPixels(const Fields& fields, const FrameInfo& info) {
  if (IsUnitless(info)) return {};
  return UnitNamed(fields.Text(HeaderField::kUnit));
}

std::optional<AppliedCalibration> StatedCalibration(const Fields& fields) {
  AppliedCalibration applied;
  const std::optional<FieldValue> card = fields.First(HeaderField::kCalibrated);
  if (card) {
    const std::string steps = UpperCase(card->text);
    // M marks a master.
    if (steps.find_first_not_of("BDFM ,") == std::string::npos)
      applied = {Contains(steps, "B"), Contains(steps, "D"), Contains(steps, "F")};
  }
  if (!fields.Chooses(HeaderField::kCalibrated) && !fields.Ignores(HeaderField::kCalibrated)) {
    const Header& header = fields.header();
    applied.bias = applied.bias || RecordsStep(header, {"ZEROCOR", "BIASCORR", "SUBBIAS", "L1STATBI"});
    applied.dark = applied.dark || RecordsStep(header, {"DARKCOR", "DARKCORR", "SUBDARK", "L1STATDA"});
    applied.flat = applied.flat || RecordsStep(header, {"FLATCOR", "FLATCORR", "L1STATFL"});
    ReadCalibrationHistory(header, applied);
  }
  if (!card && applied == AppliedCalibration{}) return std::nullopt;
  // A dark takes the bias with it, and nothing can be subtracted once the flat has been divided out.
  applied.dark = applied.dark || applied.flat;
  applied.bias = applied.bias || applied.dark;
  return applied;
}

void ReadProcessing(const Fields& fields, FrameInfo& info, Warnings& warnings) {
  info.applied = StatedCalibration(fields).value_or(AppliedCalibration{});
  const StoredUnit unit = UnitOfPixels(fields, info);
  if (unit.per_second) {
    info.applied.bias = true;  // a rate has none
    if (info.type == FrameType::kDark && !(info.exposure > 0)) info.exposure = 1;
  }
  using enum StoredUnit::Quantity;
  if (unit.quantity == kPhysical) {
    info.unit = ToAscii(fields.Text(HeaderField::kUnit).substr(0, 40));
    info.applied = {true, true, true};
  } else if (unit.quantity == kElectrons) {
    info.unit = unit.per_second || info.exposure > 0 ? "electron/s" : "electron";
  } else if (unit.per_second) {
    info.unit = "adu/s";
  } else if (unit.quantity == kUnknown) {
    warnings.push_back(fields.First(HeaderField::kUnit).value_or(FieldValue()).Quote() +
                       ", which is not known and is taken as ADU; a profile's values.unit settles it");
  }
}

}  // namespace nightjar
