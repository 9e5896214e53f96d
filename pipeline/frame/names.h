#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/frame/frame.h"

namespace nightjar {

// "unknown", "science", "bias", "dark", "flat", "sky", "bad_pixels", "linearity", "arc", "standard" or
// "template".
std::string_view NameOf(FrameType type);
std::optional<FrameType> FrameTypeNamed(std::string_view name);

// UTF-8 with its Greek letters spelt out, as catalogues do: "alpha Cen".
std::string SpellGreek(std::string_view text);

// Sloan r is not Cousins R, but KS is Ks.
bool IsSameFilter(std::string_view a, std::string_view b);
// The header's filter or, failing that, the one that it may mean. Empty for none.
const std::string& FilterNameOf(const FrameInfo& info);

// ISO 8601 in UTC, without a zone, to the millisecond or finer: "2011-04-17T09:31:02.500".
std::string IsoTime(absl::Time time);
double ModifiedJulianDate(absl::Time time);
absl::Time TimeOfMjd(double days);

}  // namespace nightjar
