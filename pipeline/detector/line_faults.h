// Glowing edges and bad rows and columns that the masters leave in the frames. They are told from the sky by
// running the whole length of the detector, at the same place in every frame.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <cmath>
#include "pipeline/backend/backend.h"

namespace nightjar {

// The median of each column and each row of an image, in `parts` pieces along the line.
class LineProfiles {
 public:
  LineProfiles(Backend& backend, const Plane<float>& image, int parts);

  // [part][line], less the median of each part. Waits for the device.
  std::vector<std::vector<double>> Get(bool columns);

 private:
  Pending<float> columns_, rows_;
};

// Of frames of one exposure time. A single frame in one part, without `with_sky`, is quick to measure and
// finds all that more would, but it finds trails and spikes too.
struct LineSample {
  std::vector<LineProfiles> sky_free, with_sky;
  double noise = NAN;  // of one pixel
};

struct LineFaults {
  // ADU/s to subtract from each line; NaN for one that is beyond mending.
  std::vector<float> columns, rows;
  std::vector<std::string> warnings;
};

// nullopt for none.
std::optional<LineFaults> FindLineFaults(LineSample& sample);

}  // namespace nightjar
