// Glowing edges and bad rows and columns that the masters leave in the frames. They are told from the sky by
// running the whole length of the detector, at the same place in every frame.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/backend/backend.h"

namespace nightjar {

// The median of each column and each row of a frame without its sky, in `parts` pieces along the line.
class LineProfiles {
 public:
  LineProfiles(Backend& backend, const Plane<float>& sky_free, int parts);

  // [part][line]. Waits for the device.
  std::vector<std::vector<double>> Get(bool columns);

 private:
  Pending<float> columns_, rows_;
};

struct LineFaults {
  // ADU/s to subtract from each line; NaN for one that is beyond mending.
  std::vector<float> columns, rows;
  std::vector<std::string> warnings;
};

// From frames of one exposure time, whose pixels have this `noise`. nullopt for none. A single frame in one
// part is quick to measure, and finds all that more would, but it finds trails and spikes too.
std::optional<LineFaults> FindLineFaults(std::vector<LineProfiles>& frames, double noise);

}  // namespace nightjar
