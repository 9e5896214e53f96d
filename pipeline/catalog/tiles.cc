#include "pipeline/catalog/tiles.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace nightjar {
namespace {

constexpr int kSkyZones = 256;
constexpr double kZoneHeight = 180.0 / kSkyZones;  // degrees

// The first tile of each zone, and then the number of all.
const std::array<int, kSkyZones + 1>& ZoneStarts() {
  static const auto starts = [] {
    std::array<int, kSkyZones + 1> first = {};
    for (int zone = 0; zone < kSkyZones; ++zone) {
      const double around = 2 * kSkyZones * std::sin((zone + 0.5) * kZoneHeight * kRadiansPerDegree);
      first[zone + 1] = first[zone] + static_cast<int>(std::ceil(around));
    }
    return first;
  }();
  return starts;
}

int ZoneOf(double dec) {
  return static_cast<int>(std::clamp((dec + 90) / kZoneHeight, 0.0, kSkyZones - 1.0));
}

}  // namespace

int SkyTileCount() {
  return ZoneStarts().back();
}

int SkyTileOf(SkyPosition position) {
  const int zone = ZoneOf(position.dec), first = ZoneStarts()[zone], count = ZoneStarts()[zone + 1] - first;
  return first + static_cast<int>(position.ra / 360 * count) % count;
}

std::vector<int> SkyTilesAround(SkyPosition centre, double radius) {
  std::vector<int> tiles;
  if (!std::isfinite(centre.ra + centre.dec + radius)) return tiles;
  const bool holds_pole = std::abs(centre.dec) + radius >= 90;
  const double reach = holds_pole ? 180
                                  : std::asin(std::min(1.0, std::sin(radius * kRadiansPerDegree) /
                                                                std::cos(centre.dec * kRadiansPerDegree))) /
                                        kRadiansPerDegree;
  const double ra = std::fmod(centre.ra, 360) + 720;  // so that the cone's western edge is positive
  for (int zone = ZoneOf(centre.dec - radius); zone <= ZoneOf(centre.dec + radius); ++zone) {
    const int first = ZoneStarts()[zone], count = ZoneStarts()[zone + 1] - first;
    const int west = static_cast<int>((ra - reach) / 360 * count),
              east = std::min(static_cast<int>((ra + reach) / 360 * count), west + count - 1);
    for (int cell = west; cell <= east; ++cell) tiles.push_back(first + cell % count);
  }
  return tiles;
}

bool TiledStar::operator<(const TiledStar& other) const {
  const auto key = [](const TiledStar& one) {
    return std::tie(one.tile, one.star.magnitude, one.star.position.dec, one.star.position.ra, one.star.id);
  };
  return key(*this) < key(other);
}

bool TiledStar::Repeats(const TiledStar& previous) const {
  constexpr double kSamePlace = 0.02 / 3600;  // degrees; the rounding of a position as text
  return star.magnitude == previous.star.magnitude &&
         std::abs(star.position.dec - previous.star.position.dec) < kSamePlace &&
         SeparationInDegrees(star.position, previous.star.position) < kSamePlace;
}

}  // namespace nightjar
