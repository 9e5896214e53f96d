// How values go into the index's columns, and come back. For the files of Index.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "pipeline/geometry/transform.h"
#include "server/base/latency.h"
#include "server/storage/database.h"
#include "server/storage/stored_names.h"

// Each such list is in the order in which the code reads and writes the columns.
#define AFFINE_COLUMNS "xx, xy, dx, yx, yy, dy"
#define LATENCY_COLUMNS "receive_seconds, decode_seconds, queue_seconds, reduce_seconds, total_seconds"

namespace nightjar {

template <class Enum>
SqlValue Named(const Names<Enum>& names, std::type_identity_t<std::optional<Enum>> value) {
  const std::string_view name = StoredName(names, value);
  return name.empty() ? SqlValue(nullptr) : name;
}

inline SqlValue Whole(std::int64_t value) {
  return value;
}

inline SqlValue Nanoseconds(std::optional<absl::Time> time) {
  return time ? Whole(absl::ToUnixNanos(*time)) : nullptr;
}

inline std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

inline Affine ReadAffine(SqlRow& row) {
  return {row.Real(), row.Real(), row.Real(), row.Real(), row.Real(), row.Real()};
}

inline Latency ReadLatency(SqlRow& row) {
  return {row.Real(), row.Real(), row.Real(), row.Real(), row.Real()};
}

}  // namespace nightjar
