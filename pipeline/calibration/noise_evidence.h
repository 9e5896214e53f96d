// Gain and read noise, as pairs of calibration frames show them.
#pragma once

#include "pipeline/calibration/calibration_set.h"

namespace nightjar {

// Finds the reading of the flats' header that fits the gain that they show, in e/ADU. If none does, that gain
// takes the header's place, with a warning.
void JudgeGain(double measured, const DetectorModel& detector, Master& flat);

// Passes on what the masters' frames showed, and records it in the set's history. Null is a missing master.
void AddNoiseEvidence(const Master* bias, const Master* dark, const Master* flat, const FrameInfo& frame,
                      CalibrationSet& set);

}  // namespace nightjar
