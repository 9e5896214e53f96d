// A table as the header and the bytes of a FITS binary table.
#pragma once

#include <string>

#include "pipeline/products/header_builder.h"

namespace nightjar {

struct BinaryTable {
  HeaderBuilder header;
  std::string rows;  // big-endian, and not padded
};

// Text becomes ASCII, in a column as wide as its longest cell.
BinaryTable EncodeTable(const TableExtension& table);

}  // namespace nightjar
