#pragma once

#include <string>

#include "pipeline/detector/detector.h"

namespace nightjar {

// What to tell the user when the sky's variance is `ratio` times the predicted one and has been matched to
// it. Names the cards in doubt. Empty when the difference is no more than a measured read noise leaves.
std::string NoiseWarning(const DetectorModel& detector, double ratio);

}  // namespace nightjar
