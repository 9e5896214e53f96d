#include "pipeline/catalog/star.h"

#include <erfa.h>
#include <erfam.h>

#include "pipeline/frame/names.h"

namespace nightjar {

double JulianYear(absl::Time time) {
  return eraEpj(ERFA_DJM0, ModifiedJulianDate(time));
}

UnitVector DirectionAt(const CatalogStar& star, double year) {
  if (!star.has_motion() || std::isnan(year)) return DirectionOf(star.position);
  const double ra = star.position.ra * ERFA_DD2R, dec = star.position.dec * ERFA_DD2R;
  double barycentre[3] = {}, moved[3];
  eraPmpx(ra, dec, star.motion_east * ERFA_DMAS2R / std::cos(dec), star.motion_north * ERFA_DMAS2R, 0, 0,
          year - star.epoch, barycentre, moved);
  return {moved[0], moved[1], moved[2]};
}

}  // namespace nightjar
