#include "pipeline/products/binary_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "pipeline/fits/text.h"

namespace nightjar {
namespace {

// One column's cells, one after another.
struct EncodedColumn {
  std::string format;  // TFORM
  std::size_t width;   // bytes in a cell
  std::string cells;
};

template <class Number>
EncodedColumn EncodeColumn(const std::vector<Number>& values) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::size_t kWidth = sizeof(Number);
  const char* format = std::is_floating_point_v<Number> ? (kWidth == 8 ? "D" : "E") : kWidth == 8 ? "K" : "J";
  std::string cells;
  for (const Number value : values) {
    const auto bytes = std::bit_cast<std::array<char, kWidth>>(value);
    cells.append(bytes.rbegin(), bytes.rend());
  }
  return {format, kWidth, std::move(cells)};
}

EncodedColumn EncodeColumn(std::vector<std::string> texts) {
  std::size_t width = 1;
  for (std::string& text : texts) text = ToAscii(text), width = std::max(width, text.size());
  std::string cells;
  for (const std::string& text : texts) cells.append(text).append(width - text.size(), '\0');
  return {fmt::format("{}A", width), width, std::move(cells)};
}

}  // namespace

BinaryTable EncodeTable(const TableExtension& table) {
  std::vector<EncodedColumn> columns;
  std::size_t row_bytes = 0, rows = table.columns.empty() ? 0 : SIZE_MAX;
  for (const TableColumn& column : table.columns) {
    columns.push_back(std::visit([](const auto& values) { return EncodeColumn(values); }, column.values));
    row_bytes += columns.back().width, rows = std::min(rows, column.size());
  }

  BinaryTable encoded;
  HeaderBuilder& header = encoded.header;
  header.Set({"XTENSION", "BINTABLE", ""});
  for (const auto& [name, value] : {std::pair<const char*, std::size_t>{"BITPIX", 8},
                                    {"NAXIS", 2},
                                    {"NAXIS1", row_bytes},
                                    {"NAXIS2", rows},
                                    {"PCOUNT", 0},
                                    {"GCOUNT", 1},
                                    {"TFIELDS", columns.size()}}) {
    header.Set({name, static_cast<std::int64_t>(value), ""});
  }
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const TableColumn& column = table.columns[k];
    header.Set({fmt::format("TTYPE{}", k + 1), column.name, ""});
    header.Set({fmt::format("TFORM{}", k + 1), columns[k].format, ""});
    if (!column.unit.empty()) header.Set({fmt::format("TUNIT{}", k + 1), column.unit, ""});
  }
  header.Set({"EXTNAME", table.name, ""});
  header.Add(table.keywords);

  encoded.rows.reserve(rows * row_bytes);
  for (std::size_t row = 0; row < rows; ++row) {
    for (const EncodedColumn& column : columns)
      encoded.rows.append(column.cells, row * column.width, column.width);
  }
  return encoded;
}

}  // namespace nightjar
