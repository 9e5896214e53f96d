#pragma once

#include <memory>

#include "pipeline/geometry/wcs.h"
#include "pipeline/kernels/kernel.h"

namespace nightjar::difference {

// Where an image's zero-based pixels look. Both ways hold far outside the image too.
struct SkyGrid {
  Wcs wcs;
  std::shared_ptr<const Distortion> distortion;  // null for none
  Size size;

  SkyPosition ToSky(Point pixel) const;
  // NaN on the far side of the sky.
  Point ToPixel(SkyPosition position) const;
  // The pixel that has these distortion-free coordinates.
  Point Distorted(Point ideal) const;

  SkyGrid InIcrs() const;
};

}  // namespace nightjar::difference
