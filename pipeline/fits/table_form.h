#pragma once

#include <cstddef>
#include <string_view>

namespace nightjar {

// Of one value of a binary table's column, by the letter of its TFORM. 0 for X, whose values are bits, and
// for a letter that is no format.
inline std::size_t BytesOfForm(char form) {
  constexpr std::string_view kForms = "LBAIJEKDCPMQ";
  constexpr std::size_t kBytes[] = {1, 1, 1, 2, 4, 4, 8, 8, 8, 8, 16, 16};
  const std::size_t at = kForms.find(form);
  return at == std::string_view::npos ? 0 : kBytes[at];
}

}  // namespace nightjar
