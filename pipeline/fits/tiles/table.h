// The binary table that holds a compressed image, one tile a row.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/fits/file.h"

namespace nightjar {

class TileTable {
 public:
  struct Column {
    std::string name;
    std::size_t offset = 0;  // bytes into a row
    char form = 0;           // P or Q for an array in the heap
    char element = 0;        // of that array; otherwise `form`
    std::size_t repeat = 1;
  };

  // `hdu` must outlive the table.
  static absl::StatusOr<TileTable> Open(const Hdu& hdu);

  std::size_t rows() const { return rows_; }
  const std::vector<Column>& columns() const { return columns_; }
  // Null when there is none.
  const Column* Find(std::string_view name) const;
  // Empty for a null column; nullopt when the cell is no array or points outside the heap.
  std::optional<std::span<const std::byte>> Array(const Column* column, std::size_t row) const;
  // nullopt for a null column, or one that holds no number.
  std::optional<double> Number(const Column* column, std::size_t row) const;
  // Of a column of 64-bit integers, which Number would round.
  std::int64_t Integer(const Column& column, std::size_t row) const;
  // Of a column of characters.
  std::string_view Text(const Column& column, std::size_t row) const;

 private:
  std::span<const std::byte> cells_, heap_;
  std::size_t rows_ = 0, row_bytes_ = 0;
  std::vector<Column> columns_;
};

}  // namespace nightjar
