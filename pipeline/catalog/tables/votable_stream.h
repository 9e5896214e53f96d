// The rows of a VOTable's BINARY or BINARY2 stream, once its base64 is decoded.
#pragma once

#include <memory>

#include "pipeline/catalog/tables/star_rows.h"

namespace nightjar {

// A FIELD's attributes that say how its cells are stored.
struct VotableStorage {
  std::string datatype, arraysize;
  std::string null;  // from VALUES
};

// With `null_flags`, as in BINARY2, each row begins with a bit for each field. `rows` has begun the table.
absl::StatusOr<std::unique_ptr<TableParser>> MakeVotableStreamParser(std::span<const VotableStorage> fields,
                                                                     bool null_flags, StarRows& rows);

}  // namespace nightjar
