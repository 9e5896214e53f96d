// A dome or a panel does not light the detector as the sky does. The night's own sky shows the difference.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/calibration/master_store.h"

namespace nightjar {

// `fitted`, completed so that every one of `frames` has a flat, and each flat multiplied by the smooth
// pattern that it leaves in its frames' sky. A flat whose frames do not show that stays as it is, and
// `warnings` says why.
std::vector<FittedFlat> CorrectIllumination(MasterStore& store, std::span<const StoredFrame> frames,
                                            const Recipe& recipe, std::span<const FittedFlat> fitted,
                                            std::vector<std::string>& warnings);

}  // namespace nightjar
