#include "pipeline/products/table_csv.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/tiles/table.h"

namespace nightjar {
namespace {

// Numbers get the fewest digits that read back as the same value.
void AppendCell(const TileTable& table, const TileTable::Column& column, std::size_t row, std::string& csv) {
  const double number = table.Number(&column, row).value_or(NAN);
  if (column.form == 'A') {
    csv += CsvText(table.Text(column, row));
  } else if (column.form == 'K') {
    csv += std::to_string(table.Integer(column, row));
  } else if (column.form == 'E' && std::isfinite(number)) {
    fmt::format_to(std::back_inserter(csv), "{}", static_cast<float>(number));
  } else if (std::isfinite(number)) {
    fmt::format_to(std::back_inserter(csv), "{}", number);
  }
}

}  // namespace

std::string CsvText(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool formula =
      first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string cell = formula ? "\"'" : "\"";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = static_cast<unsigned char>(text[i]) < ' ' ? ' ' : text[i];
    cell.append(letter == '"' ? 2 : 1, letter);
    // Where the list separator is a semicolon, a spreadsheet begins a cell after one, quotes or not.
    if (letter == ';' && i + 1 < text.size() &&
        std::string_view("=+-@\"").find(text[i + 1]) != std::string_view::npos) {
      cell += '\'';
    }
  }
  return cell + '"';
}

absl::StatusOr<std::string> ProductCsv(const SharedBytes& product) {
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseFits(product));
  const auto hdu = std::ranges::find_if(
      file.hdus, [](const Hdu& one) { return !one.compressed && one.header.Text("XTENSION") == "BINTABLE"; });
  if (hdu == file.hdus.end()) return absl::FailedPreconditionError("the product has no table to give as CSV");
  NIGHTJAR_ASSIGN_OR_RETURN(const TileTable table, TileTable::Open(*hdu));
  std::string csv;
  for (const TileTable::Column& column : table.columns()) csv += (csv.empty() ? "" : ",") + column.name;
  csv += '\n';
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (const TileTable::Column& column : table.columns()) {
      AppendCell(table, column, row, csv);
      csv += &column == &table.columns().back() ? '\n' : ',';
    }
  }
  return csv;
}

}  // namespace nightjar
