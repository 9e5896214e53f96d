#pragma once

#include <vector>

#include "pipeline/backend/backend.h"

namespace nightjar {

// One row on the device. It has an element even if `values` has none.
template <class T>
Plane<T> TableOf(Backend& backend, const std::vector<T>& values) {
  const T none{};
  return values.empty() ? backend.Table(&none, {1, 1})
                        : backend.Table(values.data(), {static_cast<int>(values.size()), 1});
}

}  // namespace nightjar
