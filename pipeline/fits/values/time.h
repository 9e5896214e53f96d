// Dates and times as headers spell them.
#pragma once

#include <optional>
#include <string_view>

#include "absl/time/time.h"

namespace nightjar {

struct Date {
  absl::Time time;
  bool has_time = false;   // otherwise `time` is midnight
  bool ambiguous = false;  // such as 04/05/2011, which was read with the day first
};

// ISO 8601 with any separators and an optional zone, or the day first: 19/05/94, 19-May-1994.
std::optional<Date> ParseDate(std::string_view text);

// "05:37:43.75", also with blanks or a Z.
std::optional<absl::Duration> ParseTimeOfDay(std::string_view text);

// From the scale that TIMESYS names. nullopt for one that is not known.
std::optional<absl::Time> ToUtc(absl::Time time, std::string_view scale);

}  // namespace nightjar
