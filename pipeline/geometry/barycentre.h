// Times and velocities as the solar system's barycentre would see them, and the air in the way. Times are
// UTC, and directions are ICRS. Without a site, the observer is at the Earth's centre, which is wrong by up
// to 21 ms and 0.47 km/s.
#pragma once

#include <optional>

#include "absl/time/time.h"
#include "pipeline/geometry/site.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

// The observer at one moment. Making one takes some 0.1 ms, and each direction then costs next to nothing.
class Vantage {
 public:
  Vantage(absl::Time time, const std::optional<Site>& site);

  // The Julian date of the moment itself, in Barycentric Dynamical Time.
  double JulianDateTdb() const;
  // BJD_TDB: when the light that arrives now from `star` passes the barycentre. A double holds it to 40 us.
  double BarycentricJulianDate(SkyPosition star) const;
  // km/s, positive while the observer approaches `star`, with the relativistic terms. Wavelengths at the
  // barycentre are those observed times (1 + v / c).
  double BarycentricVelocity(SkyPosition star) const;
  // 1 at the zenith. nullopt without a site, or below the horizon.
  std::optional<double> Airmass(SkyPosition star) const;

 private:
  double tdb_[2] = {};       // the Julian date, in two parts
  double position_[3] = {};  // au, from the barycentre
  double velocity_[3] = {};  // in units of c
  double potential_ = 0;     // of the Sun and the Earth, in units of c^2
  double zenith_[3] = {};
  bool has_site_ = false;
};

inline double BarycentricVelocity(absl::Time time, SkyPosition star, const std::optional<Site>& site) {
  return Vantage(time, site).BarycentricVelocity(star);
}
inline std::optional<double> Airmass(absl::Time time, SkyPosition star, const std::optional<Site>& site) {
  return Vantage(time, site).Airmass(star);
}

// A position in the system of `wcs`, such as FK4 of 1950, as ICRS.
SkyPosition ToIcrs(SkyPosition position, const Wcs& wcs);

}  // namespace nightjar
