// Which columns of a table hold a star's numbers, by the names that the archives use.
#pragma once

#include <array>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "pipeline/catalog/star.h"

namespace nightjar {

struct TableField {
  std::string name;
  std::string unit, ucd;  // may be empty
  double epoch = NAN;     // Julian year, where the table says it of a coordinate
};

struct StarColumns {
  // The colour is kColour, or else kBlue less kRed.
  enum Role {
    kRa,
    kDec,
    kMagnitude,
    kMagnitudeError,
    kColour,
    kBlue,
    kRed,
    kMotionEast,
    kMotionNorth,
    kEpoch,
    kId,
    kRoles
  };
  static constexpr int kAbsent = -1;

  std::array<int, kRoles> field;      // its place in the table
  std::array<double, kRoles> factor;  // to the units of CatalogStar
  CatalogBands bands;
  std::string other_bands;  // that a frame may be in, such as "H, Ks"
  double epoch = 2000;      // of the rows that give none
};

// `band` is a band's name such as "Ks", a column's name, or empty for the first band that the table has. The
// error says what is lacking.
absl::StatusOr<StarColumns> ChooseStarColumns(std::span<const TableField> fields, std::string_view band);

}  // namespace nightjar
