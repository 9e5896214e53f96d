#pragma once

#include <optional>
#include <string_view>

namespace nightjar {

// Two or three parts between colons, blanks or unit marks: "-00:55:31", "14 03 15", "12h30m00s". The result
// is in the unit of the first part.
std::optional<double> ParseSexagesimal(std::string_view text);

}  // namespace nightjar
