#include "pipeline/astrometry/references.h"

namespace nightjar::astrometry {

std::vector<Reference> ReferencesFor(const StarCatalog& catalog, const Field& field,
                                     const PlainCamera& camera, std::size_t in_frame) {
  const double radius = 1.05 * field.radius();  // a barrel brings in more
  const double frames = std::numbers::pi * radius * radius / static_cast<double>(field.size.area());
  std::vector<Reference> references;
  for (const CatalogStar& star :
       catalog.Brightest(PositionOf(camera.DirectionOf(field.centre())),
                         std::atan(radius * camera.radians_per_pixel()) / kRadiansPerDegree,
                         static_cast<std::size_t>(frames * static_cast<double>(in_frame)))) {
    references.push_back({star, DirectionAt(star, field.year)});
  }
  return references;
}

}  // namespace nightjar::astrometry
