// Whether a spike is a star about one pixel wide. However it falls on the pixels, such a star spills light
// along both axes, and most hits do not.
#pragma once

#include "pipeline/kernels/patch.h"

namespace nightjar {

struct Spike {
  // Of the peak, in its two neighbours on one axis. A FWHM of 0.7 px gives this, and one of 1 px gives 0.31.
  static constexpr float kLeastSpill = 0.1f;

  Patch peak;
  float ground, noise;

  // The highest pixel at or beside the patch's centre.
  NIGHTJAR_HD static Spike Near(Patch patch, float ground, float noise) {
    Patch peak = patch;
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 9; ++k) {
      const Patch other = patch.Turned(k % 3 - 1, k / 3 - 1, 0);
      if (other.centre() > peak.centre()) peak = other;
    }
    return {peak, ground, noise};
  }

  NIGHTJAR_HD float height() const { return peak.centre() - ground; }

  // On the axis that has less. An undefined neighbour may hold any amount.
  NIGHTJAR_HD float Spill() const {
    return Min(Or(peak(-1, 0) + peak(1, 0), kInfinity), Or(peak(0, -1) + peak(0, 1), kInfinity)) - 2 * ground;
  }

  // True of every faint spike, whose spill the noise would hide.
  NIGHTJAR_HD bool CouldBeStar() const { return Spill() + 4 * noise > kLeastSpill * height(); }

  // It spills beyond doubt, and does not run on as a track does.
  NIGHTJAR_HD bool LooksLikeStar() const {
    const float spill = Spill();
    if (!IsDefined(spill) || spill < Max(kLeastSpill * height(), 4 * noise)) return false;
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 16; ++k) {
      if (peak.Turned(2, k % 4 - 1, k / 4).centre() - ground > 0.3f * height() + 3 * noise) return false;
    }
    return true;
  }
};

}  // namespace nightjar
