// What the parsers of every format share: they hand cells to StarRows, which makes stars of them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pipeline/catalog/tables/columns.h"

namespace nightjar {

// An error ends the reading.
using StarSink = std::function<absl::Status(const CatalogStar&)>;

// Takes a table in pieces of any size, and holds no more than a row of it.
class TableParser {
 public:
  virtual ~TableParser() = default;
  virtual absl::Status Feed(std::string_view bytes) = 0;
  // After the last piece. It fails when the table was cut short.
  virtual absl::Status Finish() = 0;
};

inline constexpr std::size_t kLongestTableRow = 1 << 20;  // bytes
inline constexpr std::size_t kMostTableFields = 4096;

// What was found in a table, apart from its stars.
struct TableSummary {
  CatalogBands bands;
  std::string other_bands;           // as in StarColumns
  std::vector<std::string> columns;  // those in use: right ascension, declination, magnitude, and the others
  std::size_t stars = 0;
  std::size_t incomplete = 0;  // rows without a position or a magnitude, which are passed over
  bool overflowed = false;     // the archive says that it had more rows than it gave
};

class StarRows {
 public:
  // `band` is as for ChooseStarColumns.
  StarRows(std::string band, StarSink sink) : band_(std::move(band)), sink_(std::move(sink)) {}

  // Fails when the table is not one of stars. A file may have several tables, of one band.
  absl::Status BeginTable(std::span<const TableField> fields);
  bool begun() const { return !summary_.columns.empty(); }
  bool Wants(std::size_t field) const { return field < roles_.size() && roles_[field] != 0; }

  // A cell that is not set is null, and so is NaN.
  absl::Status SetText(std::size_t field, std::string_view text);
  void SetNumber(std::size_t field, double number);
  void SetInteger(std::size_t field, std::int64_t integer);
  absl::Status EndRow();

  TableSummary& summary() { return summary_; }

 private:
  bool Holds(std::size_t field, StarColumns::Role role) const { return (roles_[field] >> role & 1) != 0; }
  CatalogStar StarOfRow() const;
  void ClearRow();

  const std::string band_;
  const StarSink sink_;
  StarColumns columns_;
  std::vector<unsigned> roles_;  // for each field, a bit for each of its roles
  std::vector<std::string> names_;
  std::array<double, StarColumns::kRoles> row_ = {};
  std::int64_t id_ = 0;
  TableSummary summary_;
};

}  // namespace nightjar
