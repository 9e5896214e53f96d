#include "pipeline/catalog/tables/votable_stream.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/catalog/tables/binary_cell.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

struct StreamColumn {
  BinaryCell cell;
  std::size_t count = 1;  // of values; when `counted`, only of the leading dimensions
  bool counted = false;   // each cell begins with the length of its last dimension
  bool wide = false;      // text of two bytes a character
};

absl::StatusOr<StreamColumn> DescribeStorage(const VotableStorage& field) {
  using Type = std::pair<std::string_view, char>;
  constexpr Type kTypes[] = {{"boolean", 'L'}, {"bit", 'X'},          {"unsignedByte", 'B'},
                             {"short", 'I'},   {"int", 'J'},          {"long", 'K'},
                             {"char", 'A'},    {"unicodeChar", 'A'},  {"float", 'E'},
                             {"double", 'D'},  {"floatComplex", 'C'}, {"doubleComplex", 'M'}};
  const auto type = std::ranges::find(kTypes, field.datatype, &Type::first);
  if (type == std::end(kTypes))
    return BadInput("'{}' is no datatype of VOTable", ToUtf8(field.datatype.substr(0, 40)));
  StreamColumn column{.cell = {type->second}, .wide = field.datatype == "unicodeChar"};
  if (std::int64_t null = 0; absl::SimpleAtoi(field.null, &null)) column.cell.null = null;
  for (const std::string_view dimension : Split(field.arraysize, "x")) {
    column.counted = dimension.ends_with('*');
    if (column.counted) break;
    const double length = ParseNumber(dimension).value_or(0);
    if (length < 1 || length * static_cast<double>(column.count) > kLongestTableRow)
      return BadInput("the arraysize '{}' is out of range", ToUtf8(field.arraysize.substr(0, 40)));
    column.count *= static_cast<std::size_t>(length);
  }
  return column;
}

class VotableStreamParser final : public TableParser {
 public:
  VotableStreamParser(std::vector<StreamColumn> columns, bool null_flags, StarRows& rows)
      : columns_(std::move(columns)),
        flag_bytes_(null_flags ? (columns_.size() + 7) / 8 : 0),
        rows_(rows),
        cells_(columns_.size()) {}

  absl::Status Feed(std::string_view bytes) override {
    held_ += bytes;
    std::string_view rest = held_;
    while (const std::size_t size = FindCells(rest)) {
      ++rows_read_;
      if (const absl::Status taken = TakeRow(rest); !taken.ok())
        return About(fmt::format("row {}", rows_read_), taken);
      rest.remove_prefix(size);
    }
    held_.erase(0, held_.size() - rest.size());
    return held_.size() > kLongestTableRow ? BadInput("row {} is too long", rows_read_ + 1)
                                           : absl::OkStatus();
  }

  absl::Status Finish() override {
    return held_.empty() ? absl::OkStatus() : BadInput("its stream ends within row {}", rows_read_ + 1);
  }

 private:
  // Of the first row, whose size it gives; 0 until all of that has come.
  std::size_t FindCells(std::string_view bytes) {
    std::size_t at = flag_bytes_;
    for (std::size_t field = 0; field < columns_.size(); ++field) {
      const StreamColumn& column = columns_[field];
      std::size_t count = column.count * (column.wide ? 2 : 1);
      if (column.counted) {
        if (at + 4 > bytes.size()) return 0;
        count *= Load<std::uint32_t>(AsBytes(bytes).data() + at), at += 4;
      }
      const std::size_t size = *BytesOfCell(column.cell.form, count);
      if (at + size > bytes.size()) return 0;
      cells_[field] = bytes.substr(at, size), at += size;
    }
    return at;
  }

  absl::Status TakeRow(std::string_view row) {
    for (std::size_t field = 0; field < columns_.size(); ++field) {
      const bool null = flag_bytes_ > 0 && (row[field / 8] & (0x80 >> (field % 8))) != 0;
      if (null || !rows_.Wants(field)) continue;
      std::string narrow;
      if (columns_[field].wide) std::ranges::remove_copy(cells_[field], std::back_inserter(narrow), '\0');
      NIGHTJAR_RETURN_IF_ERROR(
          columns_[field].cell.Read(columns_[field].wide ? narrow : cells_[field], field, rows_));
    }
    return rows_.EndRow();
  }

  const std::vector<StreamColumn> columns_;
  const std::size_t flag_bytes_;
  StarRows& rows_;
  std::vector<std::string_view> cells_;
  std::string held_;
  std::size_t rows_read_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableParser>> MakeVotableStreamParser(std::span<const VotableStorage> fields,
                                                                     bool null_flags, StarRows& rows) {
  std::vector<StreamColumn> columns;
  for (const VotableStorage& field : fields) {
    NIGHTJAR_ASSIGN_OR_RETURN(columns.emplace_back(), DescribeStorage(field));
  }
  return std::make_unique<VotableStreamParser>(std::move(columns), null_flags, rows);
}

}  // namespace nightjar
