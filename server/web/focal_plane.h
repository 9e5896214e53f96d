// Which observations are the detectors of one camera, and how their stacks lie beside each other.
#pragma once

#include <span>
#include <vector>

#include "server/web/bulletin.h"

namespace nightjar::web {

// Between detectors that count as exposing together.
inline constexpr absl::Duration kLongestLag = absl::Minutes(1);

struct FocalPlane {
  struct Part {
    const Edition::Entry* entry;
    Affine to_plane;  // from its stack coordinates to those of the first part
  };

  std::vector<Part> parts;  // by the detector's name; none for a lone detector
  bool on_sky = false;      // placed by their WCS, or else merely side by side
  int unplaced = 0;         // detectors that are left out for want of a WCS
};

inline bool MayHaveFocalPlane(const Edition::Entry& own) {
  return own.view.kind_name == "imaging";
}

// For each detector, the stack that it took of the target and filter of `own` at the same time. These and the
// next point into their arguments.
std::vector<const Edition::Entry*> DetectorsWith(const Edition& edition, const Edition::Entry& own);

// Of those, and of such stacks of other daemons.
FocalPlane FocalPlaneOf(const Edition& edition, const Edition::Entry& own,
                        std::span<const Edition::Entry> elsewhere = {});

}  // namespace nightjar::web
