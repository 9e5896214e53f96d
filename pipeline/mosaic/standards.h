// The catalogue's stars in each stack, as the table MATCHES has them.
//
// A stack's own zero point has its own PSF and colour term, and from a few dozen stars these make neighbours
// differ by half a percent. Plain apertures and one colour term for all halve that, which counts where an
// overlap has no bright star.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/fits/file.h"
#include "pipeline/results/results.h"

namespace nightjar::mosaic {

struct Standards {
  struct Star {
    double zero_point, variance, colour;  // magnitudes
  };

  std::string band;  // and colour, by name
  std::vector<Star> stars;
};

// Of those that are measured well. Empty without that table.
Standards ReadStandards(const FitsFile& file);

// One of each for every stack. For the stacks that have enough stars in the first one's band, it mends the
// differences between the zero points, and gives their errors. Their median change is 0.
void LevelZeroPoints(std::span<const Standards* const> standards, std::span<ZeroPoint> zero_points);

}  // namespace nightjar::mosaic
