// Places on the sky as vectors, which have no trouble at the poles and need no trigonometry to project.
#pragma once

#include "pipeline/geometry/measures.h"
#include "pipeline/geometry/wcs.h"

namespace nightjar {

// x points to RA 0, and z to the north pole.
struct UnitVector {
  double x = 1, y = 0, z = 0;

  double Dot(const UnitVector& other) const { return x * other.x + y * other.y + z * other.z; }
};

inline UnitVector DirectionOf(SkyPosition position) {
  const double ra = position.ra * kRadiansPerDegree, dec = position.dec * kRadiansPerDegree;
  return {std::cos(dec) * std::cos(ra), std::cos(dec) * std::sin(ra), std::sin(dec)};
}

inline SkyPosition PositionOf(const UnitVector& direction) {
  const double ra = std::atan2(direction.y, direction.x) / kRadiansPerDegree;
  return {ra < 0 ? ra + 360 : ra,
          std::atan2(direction.z, std::hypot(direction.x, direction.y)) / kRadiansPerDegree};
}

// The plane that touches the sphere at one place. Its axes point east and north, in radians.
class TangentPlane {
 public:
  explicit TangentPlane(const UnitVector& outward) : outward_(outward) {
    const double across = std::sqrt(outward.x * outward.x + outward.y * outward.y);
    if (across > 0) east_ = {-outward.y / across, outward.x / across, 0};
    north_ = {-outward.z * east_.y, outward.z * east_.x, across};
  }

  // NaN on the far side of the sky.
  Point Project(const UnitVector& direction) const {
    const double depth = direction.Dot(outward_);
    return depth > 0 ? Point{direction.Dot(east_) / depth, direction.Dot(north_) / depth} : Point{NAN, NAN};
  }

  UnitVector Deproject(Point at) const {
    const double length = std::sqrt(1 + at.x * at.x + at.y * at.y);
    return {(outward_.x + at.x * east_.x + at.y * north_.x) / length,
            (outward_.y + at.x * east_.y + at.y * north_.y) / length,
            (outward_.z + at.y * north_.z) / length};
  }

 private:
  UnitVector outward_, east_{0, 1, 0}, north_;
};

// How far `to` lies from `from` along a great circle, split by its bearing into east and north.
inline Point OffsetInArcseconds(SkyPosition from, SkyPosition to) {
  const UnitVector target = DirectionOf(to);
  const double east = target.Dot(DirectionOf({from.ra + 90, 0})),
               north = target.Dot(DirectionOf({from.ra, from.dec + 90}));
  const double sine = std::hypot(east, north), arc = std::atan2(sine, target.Dot(DirectionOf(from)));
  const double factor = 3600 / kRadiansPerDegree * (sine > 0 ? arc / sine : 1);
  return {factor * east, factor * north};
}

}  // namespace nightjar
