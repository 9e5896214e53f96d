#include "pipeline/catalog/tables/star_rows.h"

#include <algorithm>
#include <charconv>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/fits/values/angle.h"
#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

// Archives write -999 or 99.99 for a number that they lack.
float WithinOrNull(double value, double low, double high) {
  return value > low && value < high ? static_cast<float>(value) : NAN;
}

float MagnitudeOrNull(double value) {
  return WithinOrNull(value, -30, 50);
}

// From a year, a modified Julian date or a Julian date.
double YearOfEpoch(double epoch) {
  constexpr double kMjdOrigin = 2400000.5;
  if (epoch > kMjdOrigin) epoch -= kMjdOrigin;
  return epoch > 1e4 && epoch < 1e5 ? JulianYear(TimeOfMjd(epoch)) : epoch;
}

}  // namespace

absl::Status StarRows::BeginTable(std::span<const TableField> fields) {
  if (fields.size() > kMostTableFields) return BadInput("it has more than {} columns", kMostTableFields);
  NIGHTJAR_ASSIGN_OR_RETURN(const StarColumns columns, ChooseStarColumns(fields, band_));
  if (begun() && columns.bands.magnitude != summary_.bands.magnitude)
    return BadInput("its tables are of the bands {} and {}", summary_.bands.magnitude,
                    columns.bands.magnitude);
  columns_ = columns, summary_.bands = columns.bands, summary_.other_bands = columns.other_bands;
  roles_.assign(fields.size(), 0), names_.assign(fields.size(), ""), summary_.columns.clear();
  for (int role = 0; role < StarColumns::kRoles; ++role) {
    const int field = columns.field[role];
    if (field == StarColumns::kAbsent) continue;
    if (roles_[field] == 0) summary_.columns.push_back(names_[field] = fields[field].name);
    roles_[field] |= 1U << role;
  }
  ClearRow();
  return absl::OkStatus();
}

void StarRows::SetNumber(std::size_t field, double number) {
  for (int role = 0; role < StarColumns::kRoles; ++role) {
    if (columns_.field[role] == static_cast<int>(field)) row_[role] = number * columns_.factor[role];
  }
}

void StarRows::SetInteger(std::size_t field, std::int64_t integer) {
  if (Holds(field, StarColumns::kId)) id_ = integer;
  SetNumber(field, static_cast<double>(integer));
}

absl::Status StarRows::SetText(std::size_t field, std::string_view text) {
  text = Trimmed(text);
  if (roles_[field] == 1U << StarColumns::kId) {
    // A name, or a number that a spreadsheet has rounded, is no id.
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data(), end, id_).ptr != end) id_ = 0;
    return absl::OkStatus();
  }
  if (text.empty()) return absl::OkStatus();
  if (Holds(field, StarColumns::kEpoch) && text.front() == 'J') text.remove_prefix(1);
  if (const std::optional<double> number = ParseNumber(text)) {
    SetNumber(field, *number);
    return absl::OkStatus();
  }
  const bool is_ra = Holds(field, StarColumns::kRa);
  if (is_ra || Holds(field, StarColumns::kDec)) {
    if (const std::optional<double> angle = ParseSexagesimal(text)) {
      row_[is_ra ? StarColumns::kRa : StarColumns::kDec] =
          is_ra && !Contains(text, "d") ? 15 * *angle : *angle;
      return absl::OkStatus();
    }
  }
  if (IsOneOf(LowerCase(text), "null nan +nan -nan inf +inf -inf none na n/a #n/a - -- --- \\n ?"))
    return absl::OkStatus();
  return BadInput("'{}' in the column {} is not a number", ToUtf8(text.substr(0, 40)), ToUtf8(names_[field]));
}

CatalogStar StarRows::StarOfRow() const {
  using enum StarColumns::Role;
  constexpr double kFastest = 2e4;  // milliarcseconds a year, twice Barnard's star's
  const double ra = row_[kRa] < 0 ? row_[kRa] + 360 : row_[kRa];
  const double colour = columns_.field[kColour] >= 0
                            ? row_[kColour]
                            : MagnitudeOrNull(row_[kBlue]) - MagnitudeOrNull(row_[kRed]);
  const float epoch = WithinOrNull(YearOfEpoch(row_[kEpoch]), 1800, 2200);
  CatalogStar star{.position = {ra == 360 ? 0 : ra, row_[kDec]},
                   .id = id_,
                   .magnitude = MagnitudeOrNull(row_[kMagnitude]),
                   .magnitude_error = WithinOrNull(row_[kMagnitudeError], 0, 9),
                   .colour = WithinOrNull(colour, -9, 20),
                   .motion_east = WithinOrNull(row_[kMotionEast], -kFastest, kFastest),
                   .motion_north = WithinOrNull(row_[kMotionNorth], -kFastest, kFastest),
                   .epoch = std::isnan(epoch) ? static_cast<float>(columns_.epoch) : epoch};
  if (star.motion_east == -999 && star.motion_north == -999) star.motion_east = star.motion_north = NAN;
  return star;
}

absl::Status StarRows::EndRow() {
  const CatalogStar star = StarOfRow();
  ClearRow();
  const auto [ra, dec] = star.position;
  if (std::isnan(ra + dec + star.magnitude) || dec == -999) {
    ++summary_.incomplete;
    return absl::OkStatus();
  }
  if (ra < 0 || ra > 360 || std::abs(dec) > 90)
    return BadInput("RA {:g} and Dec {:g} are no place on the sky, in degrees", ra, dec);
  ++summary_.stars;
  return sink_(star);
}

void StarRows::ClearRow() {
  row_.fill(NAN), id_ = 0;
}

}  // namespace nightjar
