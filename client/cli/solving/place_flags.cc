#include "client/cli/solving/place_flags.h"

#include "pipeline/fits/text.h"
#include "pipeline/fits/values/angle.h"

namespace nightjar::cli {

std::vector<Option> PlaceFlags::Options(const std::string& of_what) {
  return {{"--ra", "ANGLE", "The right ascension of " + of_what + ": degrees, or hours as 19:41:18.", &ra},
          {"--dec", "ANGLE", "Its declination: degrees, or as +40:11:12.", &dec}};
}

absl::StatusOr<std::optional<SkyPosition>> PlaceFlags::Place() const {
  if (ra.empty() && dec.empty()) return std::nullopt;
  if (ra.empty() || dec.empty()) return UsageError("--ra and --dec go together");
  const double unit = Contains(ra, "d") ? 1 : 15;
  const SkyPosition place{ParseNumber(ra).value_or(unit * ParseSexagesimal(ra).value_or(NAN)),
                          ParseNumber(dec).value_or(ParseSexagesimal(dec).value_or(NAN))};
  if (!(place.ra >= 0 && place.ra <= 360))
    return UsageError("--ra takes degrees from 0 to 360, or hours as 19:41:18, not '{}'", ToUtf8(ra));
  if (!(std::abs(place.dec) <= 90))
    return UsageError("--dec takes degrees from -90 to 90, not '{}'", ToUtf8(dec));
  return place;
}

}  // namespace nightjar::cli
