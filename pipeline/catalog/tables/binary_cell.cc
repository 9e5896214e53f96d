#include "pipeline/catalog/tables/binary_cell.h"

#include "pipeline/base/bytes.h"
#include "pipeline/fits/table_form.h"

namespace nightjar {

std::optional<std::size_t> BytesOfCell(char form, std::size_t count) {
  if (form == 'X') return (count + 7) / 8;
  const std::size_t each = BytesOfForm(form);
  return each == 0 ? std::nullopt : std::optional(each * count);
}

absl::Status BinaryCell::Read(std::string_view bytes, std::size_t field, StarRows& rows) const {
  if (form == 'A') return rows.SetText(field, bytes.substr(0, bytes.find('\0')));
  if (bytes.size() < BytesOfCell(form, 1).value_or(0)) return absl::OkStatus();
  const std::byte* const at = AsBytes(bytes).data();
  const auto set_integer = [&](std::int64_t stored) {
    if (stored == null) return;
    if (scale == 1 && zero == 0) return rows.SetInteger(field, stored);
    rows.SetNumber(field, zero + scale * static_cast<double>(stored));
  };
  if (form == 'B') set_integer(Load<std::uint8_t>(at));
  if (form == 'I') set_integer(Load<std::int16_t>(at));
  if (form == 'J') set_integer(Load<std::int32_t>(at));
  if (form == 'K') set_integer(Load<std::int64_t>(at));
  if (form == 'E') rows.SetNumber(field, zero + scale * Load<float>(at));
  if (form == 'D') rows.SetNumber(field, zero + scale * Load<double>(at));
  return absl::OkStatus();
}

}  // namespace nightjar
