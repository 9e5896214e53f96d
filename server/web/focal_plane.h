// Which observations are the detectors of one camera, and how their stacks lie beside each other.
#pragma once

#include <vector>

#include "server/web/bulletin.h"

namespace nightjar::web {

struct FocalPlane {
  struct Part {
    const Edition::Entry* entry;
    Affine to_plane;  // from its stack coordinates to those of the first part
  };

  std::vector<Part> parts;  // by the detector's name; none for a lone detector
  bool on_sky = false;      // placed by their WCS, or else merely side by side
  int unplaced = 0;         // detectors that are left out for want of a WCS
};

// Of `own` and the stacks that other detectors took of its target and filter at the same time. It points into
// `edition`.
FocalPlane FocalPlaneOf(const Edition& edition, const Edition::Entry& own);

}  // namespace nightjar::web
