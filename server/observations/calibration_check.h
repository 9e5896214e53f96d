// Keeps a finished product from being replaced by a less calibrated one.
#pragma once

#include "pipeline/engine/engine.h"
#include "server/observations/calibrations.h"
#include "server/observations/history.h"

namespace nightjar {

// FailedPrecondition, naming what is missing and how to insist, if the main product of `finished` lacks a
// calibration that the stored one had, or if there is none because frames have failed. Another master is no
// loss while the stored product's is still in the library. It may wait for the worker.
absl::Status CheckCalibrationKept(const Storage& storage, const ObservationHistory& history,
                                  Calibrations& calibrations, const Finished& finished);

}  // namespace nightjar
