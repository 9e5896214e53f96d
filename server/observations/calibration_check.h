// Which masters a finishing was given, and which of the stored products' masters it has had to do without.
#pragma once

#include "pipeline/engine/engine.h"
#include "server/observations/calibrations.h"
#include "server/observations/history.h"

namespace nightjar {

struct CalibrationCheck {
  std::vector<UsedMaster> used;
  // A sentence for each of `earlier` that has lost a frame, unless as good a master of its type stands in.
  std::vector<std::string> losses;
};

// On the worker, once the engine has finished and so has met any damaged file. Headers alone decide.
CalibrationCheck CheckCalibration(const Engine& engine, const Finished& finished,
                                  const ObservationHistory& history, const Calibrations& calibrations,
                                  const std::vector<UsedMaster>& earlier);

}  // namespace nightjar
