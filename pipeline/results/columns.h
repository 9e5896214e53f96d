#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/products/product.h"

namespace nightjar {

// A column with a cell for each of `rows`. `get` is a function of a row, or a pointer to its member.
template <class Cell, class Rows, class Get>
void AddColumn(TableExtension& table, std::string name, std::string unit, const Rows& rows, Get get) {
  std::vector<Cell> cells;
  cells.reserve(rows.size());
  for (const auto& row : rows) cells.push_back(static_cast<Cell>(std::invoke(get, row)));
  table.columns.push_back({std::move(name), std::move(unit), std::move(cells)});
}

}  // namespace nightjar
