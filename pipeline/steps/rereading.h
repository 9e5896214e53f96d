// Some cards can be read in two ways. Where the usual one does not fit a frame's noise, this tries the other.
#pragma once

#include <functional>

#include "pipeline/steps/calibrate.h"

namespace nightjar {

using Calibrator =
    std::function<absl::StatusOr<Reduction>(const RawFrame&, std::shared_ptr<const CalibrationSet>)>;

// `frame` is what `calibrate` made of `raw`. It comes back as it is, without work on the device, unless a
// card is in doubt and the sample of raw pixels speaks against its usual reading.
absl::StatusOr<Reduction> RereadByNoise(const ChainContext& context, const RawFrame& raw, Reduction frame,
                                        const Calibrator& calibrate);

}  // namespace nightjar
