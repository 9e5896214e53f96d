#pragma once

#include <string>

#include "absl/strings/str_replace.h"

namespace nightjar::cli {

// For the content of an element, or an attribute in double quotes.
inline std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

}  // namespace nightjar::cli
