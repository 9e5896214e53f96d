#include "client/cli/output/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/output/console.h"
#include "pipeline/fits/text.h"

namespace nightjar::cli {
namespace {

std::size_t Letters(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

void PrintRow(const std::string& label, const std::string& text) {
  PrintLine(fmt::format("{:<11} {}", label, text));
}

void PrintTable(const std::vector<TableRow>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (std::size_t r = 1; r < rows.size(); ++r) {
    for (std::size_t c = 0; c < widths.size(); ++c) {
      if (!rows[r][c].empty()) widths[c] = std::max({widths[c], Letters(rows[r][c]), rows[0][c].size()});
    }
  }
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t c = 0; c < widths.size(); ++c) {
      if (widths[c] > 0) line += row[c] + std::string(widths[c] + 2 - Letters(row[c]), ' ');
    }
    PrintLine(std::string(Trimmed(line)));
  }
}

}  // namespace nightjar::cli
