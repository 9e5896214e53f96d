#include "pipeline/catalog/tables/columns.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

using TableFields = std::span<const TableField>;

// Lists of column names, the best first. See IsCalled.
constexpr std::string_view kRaNames =
    "ra ramdeg raicrs ramean radeg raj2000 ra2000 rastack alphaj2000 alpha rightascension";
constexpr std::string_view kDecNames =
    "dec demdeg deicrs decicrs decmean decdeg dedeg dej2000 decj2000 de2000 dec2000 decstack deltaj2000 "
    "delta "
    "de decl declination";

struct KnownBand {
  std::string_view name, magnitude, error;
  std::string_view blue, red;  // the bands of its colour
};

// In the order of preference.
constexpr KnownBand kKnownBands[] = {
    {"G", "photgmeanmag Gmag", "photgmeanmagerror e_Gmag", "BP", "RP"},
    {"r", "rmeanpsfmag rpsfmag rmag", "rmeanpsfmagerr rpsfmagerr e_rmag", "g", "i"},
    {"VT", "vtmag magvt", "evtmag", "BT", "VT"},
    {"V", "Vmag", "e_Vmag", "B", "V"},
    {"J", "jm Jmag", "jmsigcom jcmsig e_Jmag", "J", "Ks"},
    {"H", "hm Hmag", "hmsigcom hcmsig e_Hmag", "J", "Ks"},
    {"Ks", "km ksm Kmag Ksmag", "kmsigcom ksmsigcom kcmsig e_Kmag e_Ksmag", "J", "Ks"},
    {"g", "gmeanpsfmag gpsfmag gmag", "gmeanpsfmagerr gpsfmagerr e_gmag", "g", "i"},
    {"i", "imeanpsfmag ipsfmag imag", "imeanpsfmagerr ipsfmagerr e_imag", "g", "i"},
    {"z", "zmeanpsfmag zpsfmag zmag", "zmeanpsfmagerr zpsfmagerr e_zmag", "g", "i"},
    {"y", "ymeanpsfmag ypsfmag ymag", "ymeanpsfmagerr ypsfmagerr e_ymag", "g", "i"},
    {"BP", "photbpmeanmag bpmag", "photbpmeanmagerror ebpmag", "BP", "RP"},
    {"RP", "photrpmeanmag rpmag", "photrpmeanmagerror erpmag", "BP", "RP"},
    {"BT", "btmag magbt", "ebtmag", "BT", "VT"},
    {"B", "Bmag", "e_Bmag", "B", "V"},
};

// In lower case, without marks, and without a unit in brackets.
std::string BareName(std::string_view name) {
  std::string bare = LowerCase(name.substr(0, name.find_first_of("([")));
  std::erase_if(bare, [](char c) { return !IsLetter(c) && !IsDigit(c); });
  return bare;
}

// Case and marks do not count, except in the short names that VizieR tells apart by case alone: Gmag is
// Gaia's, and gmag is not.
bool IsCalled(const TableField& field, std::string_view name) {
  const bool short_name = name.ends_with("mag") && (name.size() == 4 || name.starts_with("e_"));
  return short_name ? field.name == name : BareName(field.name) == BareName(name);
}

template <class Test>
int FirstField(TableFields fields, Test test) {
  const auto found = std::ranges::find_if(fields, test);
  return found == fields.end() ? StarColumns::kAbsent : static_cast<int>(found - fields.begin());
}

int FieldCalled(TableFields fields, std::string_view names, std::string_view ucd = {}) {
  for (const std::string_view name : Split(names, " ")) {
    const int found = FirstField(fields, [&](const TableField& field) { return IsCalled(field, name); });
    if (found >= 0) return found;
  }
  return FirstField(fields, [&](const TableField& field) { return !ucd.empty() && field.ucd == ucd; });
}

int FieldOfBand(TableFields fields, std::string_view band) {
  return FieldCalled(fields, std::ranges::find(kKnownBands, band, &KnownBand::name)->magnitude);
}

bool LooksLikeMagnitude(const TableField& field) {
  const std::string name = BareName(field.name);
  return Contains(name, "mag") && !Contains(name, "err") && !Contains(name, "sig") &&
         !Contains(name, "image") && !field.name.starts_with("e_");
}

int ChooseMagnitude(TableFields fields, std::string_view band) {
  for (const KnownBand& known : kKnownBands) {
    if (!band.empty() && band != known.name && !(band == "K" && known.name == "Ks")) continue;
    if (const int found = FieldCalled(fields, known.magnitude); found >= 0) return found;
  }
  if (!band.empty())
    return FirstField(fields, [&](const TableField& field) { return IsCalled(field, band); });
  const int plain = FieldCalled(fields, "mag magnitude");
  const int likely = plain >= 0 ? plain : FirstField(fields, LooksLikeMagnitude);
  return likely >= 0 ? likely : FieldCalled(fields, "g v r j");
}

void ChoosePhotometry(TableFields fields, StarColumns& columns) {
  using enum StarColumns::Role;
  const TableField& magnitude = fields[columns.field[kMagnitude]];
  const auto known = std::ranges::find_if(kKnownBands, [&](const KnownBand& band) {
    return FieldCalled({&magnitude, 1}, band.magnitude) == 0;
  });
  if (known == std::end(kKnownBands)) {
    columns.bands.magnitude = SafeName(magnitude.name, "_-", 32);
    columns.field[kMagnitudeError] = FieldCalled(fields, "magerr magerror magnitudeerror");
    columns.field[kColour] = FieldCalled(fields, "bprp bv colour color");
    if (columns.field[kColour] >= 0)
      columns.bands.colour = SafeName(fields[columns.field[kColour]].name, "_-", 32);
    return;
  }
  const std::string colour = fmt::format("{}-{}", known->blue, known->red);
  columns.bands.magnitude = known->name;
  columns.field[kMagnitudeError] = FieldCalled(fields, known->error);
  columns.field[kColour] = FieldCalled(fields, colour);
  const int blue = FieldOfBand(fields, known->blue), red = FieldOfBand(fields, known->red);
  if (columns.field[kColour] < 0) {
    if (blue < 0 || red < 0) return;
    columns.field[kBlue] = blue, columns.field[kRed] = red;
  }
  columns.bands.colour = colour;
}

// No telescope on the ground has the filters of Gaia or Tycho.
std::string OtherBands(TableFields fields, std::string_view chosen) {
  std::string names;
  for (const KnownBand& band : kKnownBands) {
    if (band.name != chosen && !IsOneOf(band.name, "G BP RP BT VT") &&
        FieldCalled(fields, band.magnitude) >= 0)
      names.append(names.empty() ? "" : ", ").append(band.name);
  }
  return names;
}

std::string UnitOfField(const TableField& field) {
  const std::size_t bracket = field.name.find_first_of("([");
  const bool in_name = field.unit.empty() && bracket != std::string::npos;
  return BareName(in_name ? field.name.substr(bracket + 1) : field.unit);
}

double DegreesInUnit(const TableField& field) {
  const std::string unit = UnitOfField(field);
  if (IsOneOf(unit, "rad radian radians")) return 1 / kRadiansPerDegree;
  return IsOneOf(unit, "h hr hour hours hourangle") ? 15 : 1;
}

double MilliarcsecondsInUnit(const TableField& field) {
  const std::string unit = UnitOfField(field);
  return unit.starts_with("arcsec") ? 1000 : unit.starts_with("deg") ? 3.6e6 : 1;
}

// VizieR's J2000 columns have been moved to that year. Gaia's own are for 2016 since its third release.
double EpochOfPositions(TableFields fields, const StarColumns& columns) {
  const TableField& ra = fields[columns.field[StarColumns::kRa]];
  if (std::isfinite(ra.epoch)) return ra.epoch;
  const bool gaia = FieldOfBand(fields, "G") >= 0 || FieldOfBand(fields, "BP") >= 0 ||
                    FieldOfBand(fields, "RP") >= 0 || FieldCalled(fields, "sourceid") >= 0;
  return gaia && !Contains(ra.name, "2000") ? 2016 : 2000;
}

absl::Status LacksColumn(std::string_view what, TableFields fields) {
  constexpr std::size_t kMostNamed = 12;
  std::string names;
  for (const TableField& field : fields.first(std::min(fields.size(), kMostNamed)))
    names += (names.empty() ? "" : ", ") + ToUtf8(field.name.substr(0, 32));
  return BadInput("it has no column for {}; its columns are: {}{}", what, names,
                  fields.size() > kMostNamed ? " and more" : "");
}

}  // namespace

absl::StatusOr<StarColumns> ChooseStarColumns(std::span<const TableField> fields, std::string_view band) {
  using enum StarColumns::Role;
  StarColumns columns;
  auto& field = columns.field;
  field.fill(StarColumns::kAbsent), columns.factor.fill(1);
  field[kRa] = FieldCalled(fields, kRaNames, "pos.eq.ra;meta.main");
  if (field[kRa] < 0) return LacksColumn("right ascension, such as ra", fields);
  field[kDec] = FieldCalled(fields, kDecNames, "pos.eq.dec;meta.main");
  if (field[kDec] < 0) return LacksColumn("declination, such as dec", fields);
  field[kMagnitude] = ChooseMagnitude(fields, band);
  if (field[kMagnitude] < 0) {
    return LacksColumn(
        band.empty() ? "a magnitude, such as mag or phot_g_mean_mag" : "the band " + ToUtf8(band), fields);
  }
  ChoosePhotometry(fields, columns);
  columns.other_bands = OtherBands(fields, columns.bands.magnitude);
  field[kMotionEast] = FieldCalled(fields, "pmra pmracosdec", "pos.pm;pos.eq.ra");
  field[kMotionNorth] = FieldCalled(fields, "pmdec pmde", "pos.pm;pos.eq.dec");
  field[kEpoch] = FieldCalled(fields, "refepoch epochmean epoch");
  if (Contains(fields[field[kRa]].name, "2000")) field[kEpoch] = FieldCalled(fields, "refepoch");
  field[kId] = FieldCalled(fields, "sourceid objid source cntr id");
  columns.epoch = EpochOfPositions(fields, columns);
  for (const auto role : {kRa, kDec}) columns.factor[role] = DegreesInUnit(fields[field[role]]);
  for (const auto role : {kMotionEast, kMotionNorth}) {
    if (field[role] >= 0) columns.factor[role] = MilliarcsecondsInUnit(fields[field[role]]);
  }
  return columns;
}

}  // namespace nightjar
