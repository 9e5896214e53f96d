// Choosing among flats that the headers cannot tell apart: the right one removes the dust from the sky.
#pragma once

#include <span>
#include <vector>

#include "pipeline/calibration/master_store.h"

namespace nightjar {

// For the science frames of one observation, in order of time. Empty where the headers' choice stands. It
// reads flats only if there are several runs of them or they name no filter, and science frames only if those
// differ.
std::vector<FittedFlat> FitFlats(MasterStore& store, std::span<const StoredFrame> frames,
                                 const Recipe& recipe);

// Each flat that the headers choose, or null for none, with the frames that it serves.
std::vector<std::pair<const CalibrationGroup*, std::vector<StoredFrame>>> ByChosenFlat(
    const MasterStore& store, std::span<const StoredFrame> frames, const Recipe& recipe);

// The median of a few of the frames, spread over them all.
Shading TypicalShading(MasterStore& store, std::span<const StoredFrame> frames, std::size_t most,
                       const Recipe& recipe);

}  // namespace nightjar
