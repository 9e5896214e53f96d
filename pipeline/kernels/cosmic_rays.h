// Cosmic rays by their sharp edges, after van Dokkum (2001, PASP 113, 1420).
#pragma once

#include "pipeline/kernels/sorting.h"

namespace nightjar {

// The pixels around one, mirrored at the image's edges.
struct Patch {
  In<float> image;
  int x, y;

  NIGHTJAR_HD float operator()(int dx, int dy) const {
    return image(Mirror(x + dx, image.width), Mirror(y + dy, image.height));
  }

  // An undefined pixel is taken to be like the one opposite.
  NIGHTJAR_HD float Filled(int dx, int dy) const {
    const float value = (*this)(dx, dy);
    return IsDefined(value) ? value : (*this)(-dx, -dy);
  }

  NIGHTJAR_HD float Median3x3() const {
    float values[9];
    NIGHTJAR_UNROLL
    for (int k = 0; k < 9; ++k) values[k] = Filled(k % 3 - 1, k / 3 - 1);
    return MiddleOf(values).median();
  }

  // Of eight pixels on a circle of radius 2.2.
  NIGHTJAR_HD float InnerRingMedian() const {
    const Patch& p = *this;
    const float values[8] = {p(2, 1), p(1, 2), p(-1, 2), p(-2, 1), p(-2, -1), p(-1, -2), p(1, -2), p(2, -1)};
    return MiddleOf(values).median();
  }

  // Of twelve pixels on a circle of radius 3.
  NIGHTJAR_HD float RingMedian() const {
    const Patch& p = *this;
    const float values[12] = {p(3, 1),   p(2, 2),   p(1, 3),   p(-1, 3), p(-2, 2), p(-3, 1),
                              p(-3, -1), p(-2, -2), p(-1, -3), p(1, -3), p(2, -2), p(3, -1)};
    return MiddleOf(values).median();
  }

  NIGHTJAR_HD float Highest3x3() const {
    float highest = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 9; ++k) highest = Max(highest, Or((*this)(k % 3 - 1, k / 3 - 1), 0.f));
    return highest;
  }
};

struct FlagCosmicRays {
  static constexpr float kNeighbourSigma = 2, kSecondNeighbourSigma = 2.8f;

  In<float> science, variance;
  In<float> expected;  // the deep stack's light in this frame; may be null
  float tolerance;     // the share by which a star may outshine `expected`
  float sigma, contrast;
  Out<Flags> flags;

  // How far a pixel stands above the mean of its four neighbours: a Laplacian that gradients leave alone.
  NIGHTJAR_HD float Edge(Around at) const {
    const float left = science(at.left, at.y), right = science(at.right, at.y);
    const float below = science(at.x, at.below), above = science(at.x, at.above);
    const float across = Or(left, right) + Or(right, left), along = Or(below, above) + Or(above, below);
    return science(at.x, at.y) - 0.25f * (Or(across, along) + Or(along, across));
  }

  NIGHTJAR_HD Size extent() const { return science.size(); }

  // The quietest of the five pixels gives the noise here, since a hit inflates its own variance.
  NIGHTJAR_HD bool Test(Around at) const {
    const float near[4] = {variance(at.left, at.y), variance(at.right, at.y), variance(at.x, at.below),
                           variance(at.x, at.above)};
    float quietest = variance(at.x, at.y);
    NIGHTJAR_UNROLL
    for (const float value : near) quietest = value < quietest ? value : quietest;
    const float edge = Edge(at);
    return (edge > 0) & (edge * edge > Square(0.7f * sigma) * quietest);
  }

  NIGHTJAR_HD void Found(int x, int y) const {
    const Patch patch{science, x, y};
    const float edge = Edge(Around::Mirrored(x, y, 1, extent()));
    const float middle = patch.Median3x3(), ring = Or(patch.RingMedian(), middle);
    const float noise = sqrtf(Patch{variance, x, y}.Median3x3());
    // A star raises the median of its core above its surroundings; a hit is too thin to.
    const float structure = Max(Or(middle - ring, 0.f) - 0.3f * noise, 0.f);
    // A star that is still bright two pixels out is too wide to have a sharp core.
    const float width = Max(Or(patch.InnerRingMedian() - ring, 0.f) - noise, 0.f);
    const float sharpest = contrast * Max(structure - 3 * width, 0.25f * structure);
    // The ring has less noise than four neighbours, so it sets the threshold and the edge confirms.
    const bool is_hit =
        edge > Max(sharpest, 0.7f * sigma * noise) && patch(0, 0) - ring - structure > sigma * noise;
    if (!is_hit || IsStarlight(x, y, noise) || IsSaturatedStar(x, y)) return;
    RaiseFlag(flags(x, y), flag::kCosmicRay);
    Grow(patch, ring + structure, noise);
  }

  // Flags the raised pixels that touch the hit, and the clearer ones that touch those.
  NIGHTJAR_HD void Grow(Patch patch, float floor, float noise) const {
    NIGHTJAR_NO_UNROLL
    for (int near = 0; near < 9; ++near) {
      const int x = patch.x + near % 3 - 1, y = patch.y + near / 3 - 1;
      if (near == 4 || !Claim(x, y, floor + kNeighbourSigma * noise, noise)) continue;
      NIGHTJAR_NO_UNROLL
      for (int far = 0; far < 9; ++far) {
        if (far != 4) Claim(x + far % 3 - 1, y + far / 3 - 1, floor + kSecondNeighbourSigma * noise, noise);
      }
    }
  }

  NIGHTJAR_HD bool Claim(int x, int y, float limit, float noise) const {
    if (!science.Contains(x, y) || !(science(x, y) > limit) || IsStarlight(x, y, noise) ||
        !StandsOut(x, y, noise))
      return false;
    RaiseFlag(flags(x, y), flag::kCosmicRay);
    return true;
  }

  // Part of a hit is higher than the pixels on both sides of it, in some direction, one or two pixels away.
  // The flank of a star is higher only than those on its outer side, and its core is too gentle.
  NIGHTJAR_HD bool StandsOut(int x, int y, float noise) const {
    const Patch patch{science, x, y};
    const float value = patch(0, 0);
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 8; ++k) {
      const int distance = 1 + k / 4, dx = distance * (k % 4 == 0 ? 0 : 1),
                dy = distance * (k % 4 == 0 ? 1 : k % 4 - 2);
      const float side = Max(Or(patch(dx, dy), -kInfinity), Or(patch(-dx, -dy), -kInfinity));
      if (value - side > noise && side < (distance == 1 ? 0.5f : 0.1f) * value + noise) return true;
    }
    return false;
  }

  NIGHTJAR_HD bool IsStarlight(int x, int y, float noise) const {
    if (!expected.data) return false;
    const float light = Patch{expected, x, y}.Highest3x3();
    return light > 1.5f * noise && science(x, y) < (1 + tolerance) * light + sigma * noise;
  }

  // Bleeding gives a saturated star edges as sharp as a hit's.
  NIGHTJAR_HD bool IsSaturatedStar(int x, int y) const {
    int saturated = 0;
    for (int row = Max(y - 2, 0); row <= Min(y + 2, flags.height - 1); ++row) {
      for (int column = Max(x - 2, 0); column <= Min(x + 2, flags.width - 1); ++column) {
        saturated += (Peek(flags(column, row)) & flag::kSaturated) != 0 ? 1 : 0;
      }
    }
    return saturated >= 3;
  }
};

// Gives each flagged pixel the median of the unflagged ones within two pixels.
struct ReplaceCosmicRays {
  In<Flags> flags;
  Out<float> science;  // only flagged pixels are written, and only the others read

  NIGHTJAR_HD Size extent() const { return flags.size(); }
  NIGHTJAR_HD bool Test(Around at) const { return (flags(at.x, at.y) & flag::kCosmicRay) != 0; }
  NIGHTJAR_HD void Found(int x, int y) const {
    float values[24];
    NIGHTJAR_UNROLL
    for (int k = 0; k < 24; ++k) {
      const int place = k < 12 ? k : k + 1;
      const int column = Mirror(x + place % 5 - 2, flags.width),
                row = Mirror(y + place / 5 - 2, flags.height);
      values[k] = (flags(column, row) & flag::kCosmicRay) != 0 ? kNan : science(column, row);
    }
    science(x, y) = Or(MiddleOf(values).median(), 0.f);
  }
};

using CosmicRayOperations = Operations<FlagCosmicRays, ReplaceCosmicRays>;

}  // namespace nightjar
