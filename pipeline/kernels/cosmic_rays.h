// Cosmic rays by their sharp edges, after van Dokkum (2001, PASP 113, 1420).
#pragma once

#include "pipeline/kernels/star_shape.h"

namespace nightjar {

struct FlagCosmicRays {
  static constexpr float kNeighbourSigma = 2, kSecondNeighbourSigma = 2.8f;

  In<float> science, variance;
  In<float> expected;  // the deep stack's light in this frame; may be null
  float tolerance;     // the share by which a star may outshine `expected`
  float sigma, contrast;
  Out<Flags> flags;
  In<float> scene = {};      // as `expected`, to spare only its fine detail; may be null
  bool sharp_stars = false;  // they are about a pixel wide
  int* starlike = nullptr;   // counts the hits that look like such stars; may be null

  // The levels around a hit, which differ when the backgrounds were not fitted alike.
  struct Grounds {
    float science, expected;
  };

  // How far a pixel stands above the mean of its four neighbours: a Laplacian that gradients leave alone.
  NIGHTJAR_HD static float EdgeIn(In<float> image, Around at) {
    const float left = image(at.left, at.y), right = image(at.right, at.y);
    const float below = image(at.x, at.below), above = image(at.x, at.above);
    const float across = Or(left, right) + Or(right, left), along = Or(below, above) + Or(above, below);
    return image(at.x, at.y) - 0.25f * (Or(across, along) + Or(along, across));
  }
  NIGHTJAR_HD float Edge(Around at) const { return EdgeIn(science, at); }
  NIGHTJAR_HD static float Roughness(Patch at) {
    return fabsf(EdgeIn(at.image, Around::Mirrored(at.x, at.y, 1, at.image.size())));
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
    if (!is_hit || IsSaturatedStar(x, y) || IsDetail(patch, edge, noise)) return;
    const Grounds grounds{ring, expected.data ? Or(Patch{expected, x, y}.RingMedian(), 0.f) : 0.f};
    if (IsStarlight(x, y, noise, grounds)) return;
    const Spike spike = Spike::Near(patch, ring, noise);
    const bool like_star = spike.LooksLikeStar(), compared = expected.data && IsDefined(expected(x, y));
    // Even where the stack has no star, one may have moved or flared.
    if (sharp_stars && (compared ? like_star : spike.CouldBeStar())) return;
    if (starlike && like_star && spike.peak.x == x && spike.peak.y == y) AtomicAdd(starlike, 1);
    RaiseFlag(flags(x, y), flag::kCosmicRay);
    Grow(patch, ring + structure, noise, grounds);
  }

  // The Moon's craters have edges too. They lie among other edges, and the other frames show them.
  NIGHTJAR_HD bool IsDetail(Patch patch, float edge, float noise) const {
    float around[12];
    NIGHTJAR_UNROLL
    for (int k = 0; k < 12; ++k)
      around[k] = Roughness(patch.Turned(k % 3 == 0 ? 4 : 3, k % 3 == 0 ? 0 : k % 3 == 1 ? 2 : -3, k / 3));
    const float beyond_noise = edge - 0.7f * sigma * noise;
    if (beyond_noise < 10 * (MiddleOf(around).median() - 1.5f * noise)) return true;
    if (!scene.data) return false;
    float known = 0;
    NIGHTJAR_NO_UNROLL
    for (int k = 0; k < 9; ++k)
      known = Max(known, Or(Roughness(Patch{scene, patch.x, patch.y}.Turned(k % 3 - 1, k / 3 - 1, 0)), 0.f));
    // Resampling and seeing change an edge about twice as much as a peak.
    return known > 1.5f * noise && beyond_noise < (1.5f + 2 * tolerance) * known;
  }

  // Flags the raised pixels that touch the hit, and the clearer ones that touch those. A GPU waits for the
  // one thread that does this, so no pixel is tried twice for the second ring.
  NIGHTJAR_HD void Grow(Patch patch, float floor, float noise, Grounds grounds = {}) const {
    // A bit for each of 5 x 5 pixels, row by row.
    constexpr unsigned kThreeByThree = 0b00111'00111'00111;
    unsigned flagged = 1u << 12, touched = 0;
    NIGHTJAR_NO_UNROLL
    for (int near = 0; near < 9; ++near) {
      const int column = near % 3, row = near / 3;
      if (near != 4 &&
          Claim(patch.x + column - 1, patch.y + row - 1, floor + kNeighbourSigma * noise, noise, grounds))
        flagged |= 1u << (5 * row + column + 6), touched |= kThreeByThree << (5 * row + column);
    }
    touched &= ~flagged;
    NIGHTJAR_NO_UNROLL
    for (int far = 0; touched >> far != 0; ++far) {
      if ((touched >> far & 1) != 0)
        Claim(patch.x + far % 5 - 2, patch.y + far / 5 - 2, floor + kSecondNeighbourSigma * noise, noise,
              grounds);
    }
  }

  NIGHTJAR_HD bool Claim(int x, int y, float limit, float noise, Grounds grounds = {}) const {
    if (!science.Contains(x, y) || !(science(x, y) > limit) || IsStarlight(x, y, noise, grounds) ||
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

  // Resampling leaves the stack a third of the peak of a star that is one pixel wide.
  NIGHTJAR_HD bool IsStarlight(int x, int y, float noise, Grounds grounds = {}) const {
    if (!expected.data) return false;
    const float light = Patch{expected, x, y}.Peak3x3() - grounds.expected;
    return light > (sharp_stars ? 0.5f : 1.f) * noise &&
           science(x, y) - grounds.science < (1 + tolerance) * light + sigma * noise;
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
  Out<float> science;         // only flagged pixels are written, and only the others read
  Out<float> originals = {};  // gets the flagged pixels' values, and no others; may be null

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
    if (originals.data) originals(x, y) = science(x, y);
    science(x, y) = Or(MiddleOf(values).median(), 0.f);
  }
};

// Undoes the two above: for every hit, or with `expected` for those that are stars in it.
struct RestoreHits {
  In<float> sky_free_originals, science_originals;
  In<float> expected, variance;
  float tolerance, sigma;        // as in FlagCosmicRays
  Out<float> sky_free, science;  // may be one plane
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return flags.size(); }
  NIGHTJAR_HD bool Test(Around at) const { return (flags(at.x, at.y) & flag::kCosmicRay) != 0; }
  NIGHTJAR_HD void Found(int x, int y) const {
    if (expected.data) {
      const Patch patch{expected, x, y};
      const float ground = Or(patch.RingMedian(), 0.f), light = patch.Peak3x3() - ground;
      const float noise = sqrtf(Patch{variance, x, y}.Median3x3());
      if (!(light > noise && sky_free_originals(x, y) - ground < (1 + tolerance) * light + sigma * noise))
        return;
    }
    sky_free(x, y) = sky_free_originals(x, y), science(x, y) = science_originals(x, y);
    flags(x, y) = static_cast<Flags>(flags(x, y) & ~flag::kCosmicRay);
  }
};

using CosmicRayOperations = Operations<FlagCosmicRays, ReplaceCosmicRays, RestoreHits>;

}  // namespace nightjar
