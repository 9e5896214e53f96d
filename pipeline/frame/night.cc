#include "pipeline/frame/night.h"

#include <cmath>

#include "absl/time/civil_time.h"
#include "pipeline/base/status.h"

namespace nightjar {

std::string NightOf(absl::Time time, const std::optional<Site>& site) {
  constexpr int kNoon = 12;  // hours
  constexpr double kDegreesInHour = 15;
  const absl::CivilHour hour =
      site ? absl::ToCivilHour(time + absl::Hours(std::remainder(site->longitude, 360) / kDegreesInHour),
                               absl::UTCTimeZone())
           : absl::ToCivilHour(time, absl::LocalTimeZone());
  return absl::FormatCivilTime(absl::CivilDay(hour - kNoon));
}

absl::Status CheckNight(const std::string& text) {
  absl::CivilDay day;
  if (absl::ParseCivilTime(text, &day) && absl::FormatCivilTime(day) == text) return absl::OkStatus();
  return BadInput("a night is named by the date of its evening, such as 2026-01-14");
}

}  // namespace nightjar
