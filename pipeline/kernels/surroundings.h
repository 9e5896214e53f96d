// What the pixels around a suspected outlier say of it. A frame honestly differs from the stack in its
// background, its transparency and its seeing, but each of these shows far around, and a hit or a trail does
// not.
#pragma once

#include "pipeline/kernels/patch.h"

namespace nightjar {

struct Surroundings {
  float offset;  // of the frame from the stack
  float ground;  // the stack's level, above which its light counts as structure
  float doubt;   // by how much a pixel may differ beyond its noise, even with no structure of its own

  // One of 16 on a circle of radius 32 px, most of which lies beside even a wide trail.
  NIGHTJAR_HD static Patch Far(Patch patch, int k) {
    const int across = k % 2 == 0 ? 6 : 18, along = k % 2 == 0 ? 31 : 27;
    return patch.Turned(along, k % 4 < 2 ? across : -across, k / 4);
  }

  // Quick, and never below `ground`.
  NIGHTJAR_HD static float HighestGround(Patch expected, float noise) {
    float lowest = kInfinity;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 16; k += 4) lowest = Min(lowest, Or(Far(expected, k).centre(), kInfinity));
    return lowest + noise;
  }

  NIGHTJAR_HD static Surroundings Of(In<float> science, Patch expected, float noise) {
    float levels[16], differences[16], lowest = kInfinity;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 16; ++k) {
      const Patch far = Far(expected, k);
      levels[k] = far.centre(), differences[k] = science(far.x, far.y) - levels[k];
      lowest = Min(lowest, Or(levels[k], kInfinity));
    }
    const float ground = Min(Or(MiddleOf(levels).median(), 0.f), lowest + noise);
    const float offset = Or(MiddleOf(differences).median(), 0.f);
    NIGHTJAR_UNROLL
    for (float& difference : differences) difference = fabsf(difference - offset);
    const float scatter = 1.4826f * Or(MiddleOf(differences).median(), 0.f);
    // Noise alone seldom gives 16 pixels such a median, or such a scatter.
    return {fabsf(offset) > 0.75f * noise ? offset : 0.f, ground,
            3 * Max(scatter - 1.6f * noise, 0.f) + Spill(expected, ground + noise)};
  }

  // What worse seeing can bring from a bright limb nearby. A limb fills three of eight directions, and a
  // star, whose seeing is measured and allowed for, does not.
  NIGHTJAR_HD static float Spill(Patch expected, float ground) {
    float most = 0, share = 0.3f;
    NIGHTJAR_NO_UNROLL
    for (int radius = 4; radius <= 32; radius *= 2, share *= 0.35f) {
      float light[8];
      NIGHTJAR_UNROLL
      for (int k = 0; k < 8; ++k) {
        const int diagonal = 3 * radius / 4;
        light[k] =
            Or(expected.Turned(k % 2 == 0 ? radius : diagonal, k % 2 * diagonal, k / 2).centre(), -kInfinity);
      }
      Sort(light);
      most = Max(most, share * (light[5] - ground));
    }
    return most;
  }
};

}  // namespace nightjar
