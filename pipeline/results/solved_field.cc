#include "pipeline/results/solved_field.h"

#include "pipeline/geometry/direction.h"

namespace nightjar {

SolvedField DescribeField(const Wcs& wcs, Point centre, int stars, double residual) {
  const SkyPosition middle = wcs.ToSky(centre);
  const Point up = OffsetInArcseconds(middle, wcs.ToSky({centre.x, centre.y + 1}));
  const double determinant = wcs.to_plane.determinant();
  return {.centre = middle,
          .scale = 3600 * std::sqrt(std::abs(determinant)),
          .angle = std::fmod(std::atan2(up.x, up.y) / kRadiansPerDegree + 360, 360),
          .mirrored = determinant > 0,
          .stars = stars,
          .residual = residual};
}

std::vector<Keyword> SolvedKeywords(const SolvedField& field) {
  return {{"WCSSTARS", std::int64_t{field.stars}, "catalogue stars behind the WCS"},
          {"WCSRMS", field.residual, "[arcsec] residual of those stars"}};
}

}  // namespace nightjar
