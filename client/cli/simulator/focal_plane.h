// A camera of several detectors, which see one sky at the same times.
#pragma once

#include <vector>

#include "client/cli/simulator/night.h"

namespace nightjar::simulator {

struct FocalPlane {
  int columns = 1, rows = 1;
  int gap = 16;  // pixels between neighbours

  int WidthWith(int detector_width) const { return columns * (detector_width + gap) - gap; }
  int HeightWith(int detector_height) const { return rows * (detector_height + gap) - gap; }
};

// The night of each detector, row by row from the lower left. They are like `camera` and are called CCD1,
// CCD2 and so on, but each has its own faults, gain and slight tilt, and a header WCS that is a little off.
// Scene coordinates are those of the first. For one detector, this is MakeNight.
std::vector<Night> MakeNights(const NightOptions& options, const CameraOptions& camera,
                              const FocalPlane& plane);

}  // namespace nightjar::simulator
