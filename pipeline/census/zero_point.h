// The zero point and the colour term, from the stars of an image that a catalogue lists.
#pragma once

#include "pipeline/astrometry/solution.h"
#include "pipeline/census/census.h"
#include "pipeline/geometry/point_grid.h"
#include "pipeline/results/results.h"

namespace nightjar {
class StarCatalog;
}

namespace nightjar::census {

struct Standard {
  Flux flux;  // total, ADU/s
  CatalogStar listed;
};

// Variable stars and false matches are left out. NaN for fewer than three stars.
ZeroPoint FitZeroPoint(std::span<const Standard> standards);

// For fluxes that are multiplied by `scale`, whose error is a share.
ZeroPoint WithScale(ZeroPoint zero_point, Flux scale);

// The catalogue's stars in and around a field. They are looked up again only when the field has moved, so
// that a live frame's zero point costs little.
class StandardStars {
 public:
  // Of an image of `size` that `solution` puts on the sky. That needs only its WCS, distortion and year.
  ZeroPoint Measure(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                    const StarList& stars);
  ZeroPoint Measure(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                    const Census& census);

 private:
  struct Seen {
    Point position;
    Flux flux;
  };
  struct Cone {
    UnitVector centre;
    double radius;                   // radians
    std::vector<CatalogStar> stars;  // the brightest first
    PointGrid places;                // on the plane that touches `centre`, where the radius is kRadius
  };
  static constexpr int kRadius = 1000;

  void Cover(const StarCatalog& catalog, const astrometry::Solution& solution, Size size, std::size_t most);
  ZeroPoint Match(const astrometry::Solution& solution, std::span<const Seen> seen, double fwhm) const;

  std::optional<Cone> cone_;
};

inline ZeroPoint MeasureZeroPoint(const StarCatalog& catalog, const astrometry::Solution& solution, Size size,
                                  const Census& census) {
  return StandardStars().Measure(catalog, solution, size, census);
}

}  // namespace nightjar::census
