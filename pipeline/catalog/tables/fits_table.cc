#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/catalog/tables/binary_cell.h"
#include "pipeline/catalog/tables/parsers.h"
#include "pipeline/fits/header.h"
#include "pipeline/fits/limits.h"
#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

struct FitsColumn {
  std::size_t offset = 0, size = 0;  // bytes of a row
  BinaryCell cell;
  std::string null_text;  // in an ASCII table
};

// With the padding. nullopt for sizes that make no sense.
std::optional<std::size_t> BytesOfData(const Header& header) {
  const double axes = header.Number("NAXIS").value_or(-1);
  if (axes < 0 || axes > 999) return std::nullopt;
  double values = axes > 0 ? 1 : 0;
  for (int axis = 1; axis <= axes; ++axis)
    values *= header.Number(fmt::format("NAXIS{}", axis)).value_or(NAN);
  const double bytes =
      std::abs(header.Number("BITPIX").value_or(NAN)) / 8 * (values + header.Number("PCOUNT").value_or(0));
  if (!(bytes >= 0 && bytes < 1e15)) return std::nullopt;
  return (static_cast<std::size_t>(bytes) + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// `offset` is where a binary table's column begins.
std::optional<FitsColumn> DescribeColumn(const Header& header, int number, bool ascii, std::size_t offset) {
  const auto key = [&](const char* stem) { return fmt::format("{}{}", stem, number); };
  const std::string form = UpperCase(header.Text(key("TFORM")).value_or(""));
  const std::size_t letter = form.find_first_not_of(kDigits);
  if (letter == std::string::npos) return std::nullopt;
  const std::optional<double> count = ascii         ? ParseNumber(form.substr(1, form.find('.') - 1))
                                      : letter == 0 ? 1
                                                    : ParseNumber(form.substr(0, letter));
  if (!count || *count < 0 || *count > kLongestTableRow) return std::nullopt;
  if (ascii) {
    const std::int64_t start = header.Integer(key("TBCOL")).value_or(0);
    if (start < 1) return std::nullopt;
    return FitsColumn{static_cast<std::size_t>(start - 1),
                      static_cast<std::size_t>(*count),
                      {},
                      header.Text(key("TNULL")).value_or("")};
  }
  const std::optional<std::size_t> size = BytesOfCell(form[letter], static_cast<std::size_t>(*count));
  if (!size) return std::nullopt;
  return FitsColumn{offset,
                    *size,
                    {form[letter], header.Number(key("TSCAL")).value_or(1),
                     header.Number(key("TZERO")).value_or(0), header.Integer(key("TNULL"))}};
}

class FitsTableParser final : public TableParser {
 public:
  explicit FitsTableParser(StarRows& rows) : rows_(rows) {}

  absl::Status Feed(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (rows_left_ == 0 && to_skip_ > 0) {
        const std::size_t skipped = std::min(to_skip_, bytes.size());
        to_skip_ -= skipped, bytes.remove_prefix(skipped);
        continue;
      }
      const std::size_t whole = rows_left_ > 0 ? row_bytes_ : (held_.size() / kBlockBytes + 1) * kBlockBytes;
      const std::size_t taken = std::min(whole - held_.size(), bytes.size());
      held_ += bytes.substr(0, taken), bytes.remove_prefix(taken);
      if (held_.size() == whole) NIGHTJAR_RETURN_IF_ERROR(rows_left_ > 0 ? TakeRow() : TakeHeaderBlock());
    }
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    if (rows_left_ > 0) return BadInput("it is cut short: {} rows are missing", rows_left_);
    if (held_.starts_with("XTENSION") || held_.starts_with("SIMPLE"))
      return BadInput("it is cut short in a header");
    return rows_.begun() ? absl::OkStatus() : no_table_;
  }

 private:
  absl::Status TakeHeaderBlock() {
    if (held_.size() > FitsLimits().max_header_bytes) return BadInput("a FITS header has no end");
    for (std::size_t at = held_.size() - kBlockBytes; at < held_.size(); at += kCardBytes) {
      if (held_.compare(at, 8, "END     ") != 0) continue;
      held_.resize(at);
      return BeginData(Header(SharedBytes::Own(std::exchange(held_, {}))));
    }
    return absl::OkStatus();
  }

  absl::Status BeginData(const Header& header) {
    const std::optional<std::size_t> bytes = BytesOfData(header);
    if (!bytes) return BadInput("a FITS header does not give the size of its data");
    to_skip_ = *bytes;
    const std::string type = header.Text("XTENSION").value_or("");
    if (type != "BINTABLE" && type != "TABLE") return absl::OkStatus();
    const std::int64_t width = header.Integer("NAXIS1").value_or(0),
                       height = header.Integer("NAXIS2").value_or(0),
                       count = header.Integer("TFIELDS").value_or(0);
    if (width < 1 || height < 0 || count > 999 || *bytes / width < static_cast<std::size_t>(height))
      return absl::OkStatus();
    row_bytes_ = width, columns_.clear();
    if (row_bytes_ > kLongestTableRow) return BadInput("its rows are longer than {} bytes", kLongestTableRow);
    std::vector<TableField> fields;
    for (int number = 1; number <= count; ++number) {
      const std::size_t offset = columns_.empty() ? 0 : columns_.back().offset + columns_.back().size;
      const std::optional<FitsColumn> column = DescribeColumn(header, number, type == "TABLE", offset);
      if (!column || column->offset + column->size > row_bytes_)
        return BadInput("column {} of its table has no valid TFORM, or does not fit in a row", number);
      columns_.push_back(*column);
      const auto text = [&](const char* stem) {
        return header.Text(fmt::format("{}{}", stem, number)).value_or("");
      };
      fields.push_back({text("TTYPE"), text("TUNIT"), text("TUCD")});
    }
    if (absl::Status begun = rows_.BeginTable(fields); !begun.ok()) {
      no_table_ = std::move(begun);
    } else {
      rows_left_ = height, to_skip_ -= rows_left_ * row_bytes_;
    }
    return absl::OkStatus();
  }

  absl::Status TakeRow() {
    absl::Status status;
    for (std::size_t field = 0; field < columns_.size(); ++field) {
      if (!rows_.Wants(field)) continue;
      const FitsColumn& column = columns_[field];
      const std::string_view cell = std::string_view(held_).substr(column.offset, column.size);
      if (column.null_text.empty() || Trimmed(cell) != column.null_text)
        status.Update(column.cell.Read(cell, field, rows_));
    }
    if (status.ok()) status = rows_.EndRow();
    held_.clear(), --rows_left_, ++rows_read_;
    return status.ok() ? status : About(fmt::format("row {}", rows_read_), status);
  }

  StarRows& rows_;
  std::string held_;  // the part of a header or a row that has come
  std::vector<FitsColumn> columns_;
  std::size_t row_bytes_ = 0, rows_left_ = 0, rows_read_ = 0;
  std::size_t to_skip_ = 0;  // bytes after the rows
  absl::Status no_table_ = BadInput("it is a FITS file without a table");
};

}  // namespace

std::unique_ptr<TableParser> MakeFitsTableParser(StarRows& rows) {
  return std::make_unique<FitsTableParser>(rows);
}

}  // namespace nightjar
