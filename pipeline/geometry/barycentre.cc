#include "pipeline/geometry/barycentre.h"

#include <erfa.h>
#include <erfam.h>

#include <algorithm>
#include <cmath>

#include "pipeline/geometry/direction.h"

namespace nightjar {
namespace {

constexpr double kEarthRadius = 6.371e6, kEarthSchwarzschildRadius = 8.870056e-3;  // m

double Along(SkyPosition star, const double (&vector)[3]) {
  return DirectionOf(star).Dot({vector[0], vector[1], vector[2]});
}

// Julian dates in two parts. UTC stands in for UT1, which is within 0.9 s of it: 400 m at the equator.
struct TimeScales {
  double utc[2] = {}, tt[2] = {};
};

TimeScales ScalesOf(absl::Time time) {
  const absl::CivilDay day = absl::ToCivilDay(time, absl::UTCTimeZone());
  // ERFA's calendar has limits, and its ephemeris is good only near our own century anyway.
  const int year = static_cast<int>(std::clamp<absl::civil_year_t>(day.year(), 0, 9999));
  const double fraction =
      absl::FDivDuration(time - absl::FromCivil(day, absl::UTCTimeZone()), absl::Hours(24));
  double zero = 0, modified = 0, leap_seconds = 0;
  eraCal2jd(year, day.month(), day.day(), &zero, &modified);
  eraDat(year, day.month(), day.day(), fraction, &leap_seconds);
  return {{zero + modified, fraction},
          {zero + modified, fraction + (leap_seconds + ERFA_TTMTAI) / ERFA_DAYSEC}};
}

}  // namespace

Vantage::Vantage(absl::Time time, const std::optional<Site>& site) : has_site_(site.has_value()) {
  const auto [utc, tt] = ScalesOf(time);
  tdb_[0] = tt[0], tdb_[1] = tt[1] + eraDtdb(tt[0], tt[1], 0, 0, 0, 0) / ERFA_DAYSEC;
  double from_sun[2][3], from_barycentre[2][3];  // au, and au a day
  eraEpv00(tdb_[0], tdb_[1], from_sun, from_barycentre);

  double from_earth[2][3] = {};  // m, and m/s
  if (site) {
    const double longitude = site->longitude * ERFA_DD2R, latitude = site->latitude * ERFA_DD2R;
    const double rotation = eraEra00(utc[0], utc[1]);
    double to_intermediate[3][3], observer[2][3], up[3];
    eraC2i00b(tt[0], tt[1], to_intermediate);
    eraPvtob(longitude, latitude, site->height, 0, 0, 0, rotation, observer);
    eraTrxpv(to_intermediate, observer, from_earth);
    eraS2c(longitude + rotation, latitude, up);
    eraTrxp(to_intermediate, up, zenith_);
  }
  for (int axis = 0; axis < 3; ++axis) {
    position_[axis] = from_barycentre[0][axis] + from_earth[0][axis] / ERFA_DAU;
    velocity_[axis] = from_barycentre[1][axis] / ERFA_DC + from_earth[1][axis] / ERFA_CMPS;
  }
  potential_ = (ERFA_SRS / eraPm(from_sun[0]) + kEarthSchwarzschildRadius / kEarthRadius) / 2;
}

double Vantage::JulianDateTdb() const {
  return tdb_[0] + tdb_[1];
}

double Vantage::BarycentricJulianDate(SkyPosition star) const {
  return tdb_[0] + (tdb_[1] + Along(star, position_) / ERFA_DC);
}

// Wright and Eastman 2014, PASP 126, 838, for a star at rest and far away.
double Vantage::BarycentricVelocity(SkyPosition star) const {
  const double speed = std::hypot(velocity_[0], velocity_[1], velocity_[2]);
  const double stretch = (1 + Along(star, velocity_)) / std::sqrt(1 - speed * speed) / (1 - potential_);
  return (stretch - 1) * ERFA_CMPS / 1000;
}

// Young 1994, Applied Optics 33, 1108, which takes the zenith angle without refraction.
std::optional<double> Vantage::Airmass(SkyPosition star) const {
  const double cos = Along(star, zenith_);
  if (!has_site_ || !(cos > 0)) return std::nullopt;
  return ((1.002432 * cos + 0.148386) * cos + 0.0096467) /
         (((cos + 0.149864) * cos + 0.0102963) * cos + 0.000303978);
}

SkyPosition ToIcrs(SkyPosition position, const Wcs& wcs) {
  const bool fk4 = wcs.system.starts_with("FK4");
  if (!fk4 && wcs.system != "FK5") return position;
  // Precession to the system's standard equinox. FK5 of 2000 is ICRS to 0.03 arcseconds.
  double zero = 0, modified = 0, to_equinox[3][3], to_standard[3][3];
  (fk4 ? eraEpb2jd : eraEpj2jd)(wcs.equinox, &zero, &modified);
  eraPmat76(zero, modified, to_equinox);
  double direction[3];
  eraS2c(position.ra * ERFA_DD2R, position.dec * ERFA_DD2R, direction);
  eraTrxp(to_equinox, direction, direction);
  if (fk4) {
    eraEpb2jd(1950, &zero, &modified);
    eraPmat76(zero, modified, to_standard);
    eraRxp(to_standard, direction, direction);
  }
  double ra = 0, dec = 0;
  eraC2s(direction, &ra, &dec);
  if (fk4) eraFk45z(ra, dec, 1950, &ra, &dec);
  return {eraAnp(ra) * ERFA_DR2D, dec * ERFA_DR2D};
}

}  // namespace nightjar
