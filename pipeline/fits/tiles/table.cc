#include "pipeline/fits/tiles/table.h"

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/table_form.h"
#include "pipeline/fits/text.h"

namespace nightjar {

absl::StatusOr<TileTable> TileTable::Open(const Hdu& hdu) {
  const Header& header = hdu.header;
  const std::span<const std::byte> data = hdu.data.bytes;
  TileTable table;
  table.row_bytes_ = header.Integer("NAXIS1").value_or(0);
  table.rows_ = header.Integer("NAXIS2").value_or(0);
  if (table.row_bytes_ == 0 || table.rows_ > data.size() / table.row_bytes_) {
    return BadInput("NAXIS1 and NAXIS2 do not fit the table of tiles");
  }
  table.cells_ = data.first(table.rows_ * table.row_bytes_);
  const std::size_t heap = header.Integer("THEAP").value_or(table.cells_.size());
  if (heap < table.cells_.size() || heap > data.size()) return BadInput("THEAP lies outside the table");
  table.heap_ = data.subspan(heap);

  std::size_t offset = 0;
  const std::int64_t fields = header.Integer("TFIELDS").value_or(0);
  for (std::int64_t field = 1; field <= fields; ++field) {
    const std::string form = UpperCase(header.Text(fmt::format("TFORM{}", field)).value_or("")) + "  ";
    const std::size_t letter = form.find_first_not_of(kDigits);
    Column column{UpperCase(header.Text(fmt::format("TTYPE{}", field)).value_or("")), offset, form[letter]};
    column.element = column.form == 'P' || column.form == 'Q' ? form[letter + 1] : column.form;
    if (letter > 9 || BytesOfForm(column.element) == 0)
      return BadInput("TFORM{} is '{:.40}'", field, Trimmed(form));
    column.repeat = letter == 0 ? 1 : std::stoul(form);
    offset += column.repeat * BytesOfForm(column.form);
    if (offset > table.row_bytes_) return BadInput("the columns are wider than NAXIS1");
    if (column.repeat > 0) table.columns_.push_back(std::move(column));
  }
  return table;
}

const TileTable::Column* TileTable::Find(std::string_view name) const {
  for (const Column& column : columns_) {
    if (column.name == name) return &column;
  }
  return nullptr;
}

std::optional<std::span<const std::byte>> TileTable::Array(const Column* column, std::size_t row) const {
  if (!column) return std::span<const std::byte>();
  if (column->form != 'P' && column->form != 'Q') return std::nullopt;
  const std::byte* const cell = &cells_[row * row_bytes_ + column->offset];
  const bool wide = column->form == 'Q';
  const std::size_t count = wide ? Load<std::uint64_t>(cell) : Load<std::uint32_t>(cell);
  const std::size_t start = wide ? Load<std::uint64_t>(cell + 8) : Load<std::uint32_t>(cell + 4);
  if (count == 0) return std::span<const std::byte>();
  const std::size_t element_bytes = BytesOfForm(column->element);
  if (start > heap_.size() || count > (heap_.size() - start) / element_bytes) return std::nullopt;
  return heap_.subspan(start, count * element_bytes);
}

std::optional<double> TileTable::Number(const Column* column, std::size_t row) const {
  if (!column) return std::nullopt;
  const std::byte* const cell = &cells_[row * row_bytes_ + column->offset];
  switch (column->form) {
    case 'I':
      return Load<std::int16_t>(cell);
    case 'J':
      return Load<std::int32_t>(cell);
    case 'K':
      return static_cast<double>(Load<std::int64_t>(cell));
    case 'E':
      return Load<float>(cell);
    case 'D':
      return Load<double>(cell);
    default:
      return std::nullopt;
  }
}

std::int64_t TileTable::Integer(const Column& column, std::size_t row) const {
  return Load<std::int64_t>(&cells_[row * row_bytes_ + column.offset]);
}

std::string_view TileTable::Text(const Column& column, std::size_t row) const {
  const std::string_view cell = AsText(cells_.subspan(row * row_bytes_ + column.offset, column.repeat));
  return cell.substr(0, cell.find('\0'));
}

}  // namespace nightjar
