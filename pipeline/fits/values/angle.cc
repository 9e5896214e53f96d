#include "pipeline/fits/values/angle.h"

#include "pipeline/fits/text.h"

namespace nightjar {

std::optional<double> ParseSexagesimal(std::string_view text) {
  text = Trimmed(text);
  // The sign is taken apart, because -00 is 0.
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const auto parts = Split(text, ": hmsdHMSD'\"*°º′″");
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  double value = 0, unit = 1;
  for (const std::string_view part : parts) {
    const auto number = ParseNumber(part);
    if (!number || *number < 0 || *number > (unit == 1 ? 360 : 60)) return std::nullopt;
    value += *number * unit;
    unit /= 60;
  }
  return negative ? -value : value;
}

}  // namespace nightjar
