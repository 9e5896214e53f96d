// A night runs from noon to noon, and has the date of its evening: "2026-01-14". Such names sort by time.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "pipeline/geometry/site.h"

namespace nightjar {

// Noon is that of the mean sun at the site. Without one, it is that of this machine's time zone.
std::string NightOf(absl::Time time, const std::optional<Site>& site);

// InvalidArgument for text that names no night.
absl::Status CheckNight(const std::string& text);

}  // namespace nightjar
