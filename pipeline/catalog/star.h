// A star as a catalogue lists it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "pipeline/geometry/direction.h"

namespace nightjar {

// NaN means not listed. A catalogue's folder holds these bytes, so a change here is a new format.
struct CatalogStar {
  SkyPosition position;  // ICRS, at `epoch`
  std::int64_t id = 0;   // the archive's number; 0 for none
  float magnitude = NAN, magnitude_error = NAN;
  float colour = NAN;
  float motion_east = NAN, motion_north = NAN;  // milliarcseconds of a great circle in a year
  float epoch = NAN;                            // Julian year

  bool has_motion() const { return std::isfinite(motion_east + motion_north + epoch); }
};

// What a catalogue's magnitudes and colours are.
struct CatalogBands {
  std::string magnitude;  // such as "G"
  std::string colour;     // such as "BP-RP"; empty for none
};

// 2026.2, for example.
double JulianYear(absl::Time time);

// Where the star is in that year. Without a motion, or in a year of NaN, it stays where it is listed.
UnitVector DirectionAt(const CatalogStar& star, double year);

}  // namespace nightjar
