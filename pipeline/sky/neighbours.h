// Which frames give a frame its sky.
#pragma once

#include <algorithm>
#include <map>

#include "pipeline/steps/calibrate.h"

namespace nightjar {

// With fewer, a median cannot get rid of the neighbours' stars.
inline constexpr int kLeastNeighbours = 3;

inline std::size_t NeighboursWanted(const Recipe& recipe) {
  return std::max(recipe.sky_frames, kLeastNeighbours);
}

inline bool UsesNeighbours(const Recipe& recipe) {
  return recipe.sky_method == SkyMethod::kRunning || recipe.sky_method == SkyMethod::kFringe;
}

// What brings a neighbour to a frame's level.
SkyNeighbour Levelled(const SkyFrame& neighbour, Level own);

// Takes `candidates` as the frame's neighbours if there are enough, and warns if not.
void SetNeighbours(Reduction& frame, std::vector<std::shared_ptr<const SkyFrame>> candidates);

// Calibrates the library's off-source frames, and keeps those that the latest frame used.
class OffSourceSky {
 public:
  // False when the library has none for this frame.
  bool Serve(const ChainContext& context, Reduction& frame);

 private:
  std::map<std::string, std::shared_ptr<const SkyFrame>> frames_;  // by id
  std::shared_ptr<const CalibrationSet> masters_;                  // of the latest frame
};

}  // namespace nightjar
