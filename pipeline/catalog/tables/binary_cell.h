// A cell in the big-endian form that FITS tables and VOTable's binary streams share.
#pragma once

#include "pipeline/catalog/tables/star_rows.h"

namespace nightjar {

struct BinaryCell {
  char form = 'A';  // FITS's letter: B, I, J, K, E or D for a number, and A for text. Any other is null
  double scale = 1, zero = 0;
  std::optional<std::int64_t> null;  // the stored integer that means no value

  // Gives `rows` the first value in `bytes`, if there is one.
  absl::Status Read(std::string_view bytes, std::size_t field, StarRows& rows) const;
};

// The bytes that `count` values take; nullopt for a letter that FITS does not have.
std::optional<std::size_t> BytesOfCell(char form, std::size_t count);

}  // namespace nightjar
