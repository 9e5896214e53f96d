// Lines for stdout that are laid out in columns.
#pragma once

#include <string>
#include <vector>

namespace nightjar::cli {

// A word such as "stacked" or "wrote", and then the text, which always begins in the same column.
void PrintRow(const std::string& label, const std::string& text);

using TableRow = std::vector<std::string>;
// The first row is the heading. A column that is empty below it is left out.
void PrintTable(const std::vector<TableRow>& rows);

}  // namespace nightjar::cli
