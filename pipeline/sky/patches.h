// Patches of infrared sky that keep still on the detector and change with time, as the glow of a warm part of
// the telescope does. The neighbours leave some of such a patch in each frame, in a shape too fine for the
// mesh, and the second pass would mask that as an object and let it grow.
#pragma once

#include <span>

#include "pipeline/steps/reduction.h"

namespace nightjar {

inline constexpr int kPatchCell = 32;  // pixels

struct WatchedFrame {
  Image<CellLevel> cells;  // of the calibrated frame
  Level level;
  Affine to_stack;  // from its pixels
  double transparency = 1;
};

// Whether any cell changes by enough to be worth a closer look. Coarse cells will do.
bool SkyChangesInPlaces(std::span<const WatchedFrame> frames);

struct SkyPatches {
  Image<float> weights;  // as SkyFindings::patches
  std::vector<std::string> warnings;
  bool some_remain = false;  // under objects
};

// From cells of kPatchCell pixels.
SkyPatches FindPatches(std::span<const WatchedFrame> frames, Size size);

// Takes what the neighbours left of the patches out of the frame's science plane, with a fine mesh.
void SubtractPatches(Backend& backend, const Reduction& frame);

}  // namespace nightjar
