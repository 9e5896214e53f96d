// Aperture photometry of stars whose places are known, on a frame's own pixels.
#pragma once

#include "pipeline/base/gaussian.h"
#include "pipeline/kernels/kernel.h"

namespace nightjar {

inline constexpr int kApertures = 8;

struct StarPlace {
  float x, y;
  bool centre;  // on its own light, if that is enough
};

struct ApertureSums {
  float x, y;   // the apertures' centre
  float width;  // pixels: the FWHM of a Gaussian that is as compact; NaN for a faint star
  float sky;    // what the ring around it has left
  float flux[kApertures], variance[kApertures];
  // Bit k is for aperture k.
  std::uint8_t incomplete;  // it reaches past the frame, or into a hole
  std::uint8_t saturated;
  std::uint8_t tainted;  // mended pixels make most of its variance, or it holds an afterimage
};

struct MeasureApertures {
  static constexpr float kLeastCentringSnr = 15;
  static constexpr float kMendingError = 0.25f;  // of a mended pixel's light

  In<float> image;     // with little sky left
  In<float> variance;  // of its pixels
  In<Flags> flags;
  Flags mended;  // marks the pixels that hold their neighbours' light in place of their own
  float noise;   // of a pixel of sky; above 0
  float fwhm;    // pixels
  // A pixel also counts as saturated where its light with `sky_level`, before the flat, is above `full`.
  In<float> inverse_flat;
  float sky_level, full;
  int apertures;
  float radii[kApertures];  // ascending
  float edge;               // pixels over which an aperture's weight falls from 1 to 0
  float ring_inner, ring_outer;
  const StarPlace* places;
  int stars;
  ApertureSums* sums;

  NIGHTJAR_HD int count() const { return stars; }
  template <class Team>
  NIGHTJAR_HD void operator()(int index, Team team) const {
    const StarPlace place = places[index];
    ApertureSums star{place.x, place.y, kNan, kNan, {}, {}, 0xff, 0, 0};
    if (place.x >= 0 && place.y >= 0 && place.x <= static_cast<float>(image.width - 1) &&
        place.y <= static_cast<float>(image.height - 1)) {
      const float sky_variance = MeasureSky(star, team);
      if (IsDefined(star.sky)) {
        Centre(place.centre, star, team);
        AddUp(sky_variance, star, team);
      }
    }
    if (team.rank() == 0) sums[index] = star;
  }

  // The pixels of a square about a star, or every `step`th of them, shared among a team.
  template <class Team, class Visit>
  NIGHTJAR_HD static void ForSquare(float x, float y, float reach, int step, Team team, Visit visit) {
    const int half = (static_cast<int>(reach) + step) / step, side = 2 * half + 1;
    const int left = static_cast<int>(rintf(x)) - half * step,
              bottom = static_cast<int>(rintf(y)) - half * step;
    constexpr int kAcross = Team::kSize < 16 ? Team::kSize : 16, kUp = Team::kSize / kAcross;
    for (int row = team.rank() / kAcross; row < side; row += kUp) {
      for (int column = team.rank() % kAcross; column < side; column += kAcross) {
        const int at_x = left + column * step, at_y = bottom + row * step;
        visit(at_x, at_y, static_cast<float>(at_x) - x, static_cast<float>(at_y) - y);
      }
    }
  }

  NIGHTJAR_HD float At(int x, int y) const { return image.Contains(x, y) ? image(x, y) : kNan; }

  // A bad pixel gets the mean of two or four neighbours. NaN outside the frame, and within a hole.
  NIGHTJAR_HD float Light(int x, int y) const {
    const float value = At(x, y);
    if (IsDefined(value) || !image.Contains(x, y)) return value;
    const float across = At(x - 1, y) + At(x + 1, y), along = At(x, y - 1) + At(x, y + 1);
    const float slanted = Or(At(x - 1, y - 1) + At(x + 1, y + 1), At(x - 1, y + 1) + At(x + 1, y - 1));
    return Or(0.25f * (Or(across, along) + Or(along, across)), 0.5f * slanted);
  }

  // A mean in which pixels far from it count for little, as those of other stars do. Gives its variance.
  template <class Team>
  NIGHTJAR_HD float MeasureSky(ApertureSums& star, Team team) const {
    constexpr float kLeastPixels = 20;
    const int step = 1 + static_cast<int>(ring_outer / 48);
    const float inner = Square(ring_inner), outer = Square(ring_outer), unit = 1 / (3 * noise);
    float level = 0, level_variance = kNan;
    for (int round = 0; round < 10; ++round) {
      float offset = 0, weight = 0, pixels = 0;
      ForSquare(star.x, star.y, ring_outer, step, team, [&](int x, int y, float dx, float dy) {
        const float distance2 = dx * dx + dy * dy;
        if (distance2 < inner || distance2 > outer) return;
        const float residual = At(x, y) - level;
        if (!IsDefined(residual)) return;
        const float share = 1 / (1 + Square(Square(residual * unit)));
        offset += share * residual, weight += share, pixels += 1;
      });
      offset = team.Sum(offset), weight = team.Sum(weight), pixels = team.Sum(pixels);
      if (pixels < kLeastPixels || !(weight > 0)) return kNan;
      level += offset / weight, level_variance = Square(noise) / Max(weight, 1.f);
      if (Square(offset / weight) < level_variance) break;  // the next step would be a tenth of this
    }
    star.sky = level;
    return level_variance;
  }

  // Under a Gaussian window. A faint star keeps its place, since it would follow the noise and gain flux.
  template <class Team>
  NIGHTJAR_HD void Centre(bool may_move, ApertureSums& star, Team team) const {
    const float sigma = fwhm / static_cast<float>(kFwhmPerSigma), norm = -0.5f / Square(sigma);
    const int step = 1 + static_cast<int>(sigma / 4);
    float x = star.x, y = star.y;
    for (int round = 0; round < 8; ++round) {
      float light = 0, light_x = 0, light_y = 0, spread = 0, window2 = 0;
      ForSquare(x, y, 3.5f * sigma, step, team, [&](int column, int row, float dx, float dy) {
        const float distance2 = dx * dx + dy * dy, window = expf(norm * distance2);
        const float value = window * Or(Light(column, row) - star.sky, 0.f);
        light += value, light_x += value * dx, light_y += value * dy, spread += value * distance2;
        window2 += window * window;
      });
      light = team.Sum(light), light_x = team.Sum(light_x), light_y = team.Sum(light_y);
      spread = team.Sum(spread), window2 = team.Sum(window2);
      if (!(light > kLeastCentringSnr * noise * sqrtf(window2))) return;
      const float seen =
          0.5f * spread / light / Square(sigma);  // the star's variance, narrowed by the window
      star.width = seen > 0 && seen < 0.95f ? fwhm * sqrtf(seen / (1 - seen)) : kNan;
      if (!may_move) return;
      const float gain = 1 / (1 - Clamp(seen, 0.f, 0.6f));  // the window hides the rest of an offset
      const float dx = gain * light_x / light, dy = gain * light_y / light;
      x += dx, y += dy;
      if (!(Square(x - star.x) + Square(y - star.y) < Square(fwhm))) return;  // that is another star
      if (dx * dx + dy * dy < Square(0.01f * sigma)) break;
    }
    star.x = x, star.y = y;
  }

  template <class Team>
  NIGHTJAR_HD void AddUp(float sky_variance, ApertureSums& star, Team team) const {
    float area[kApertures] = {}, mending[kApertures] = {};
    float holes[kApertures] = {}, saturated[kApertures] = {}, afterimage[kApertures] = {};
    const float reach = radii[apertures - 1] + 0.5f * edge, slope = 1 / edge;
    ForSquare(star.x, star.y, reach, 1, team, [&](int x, int y, float dx, float dy) {
      const float distance = sqrtf(dx * dx + dy * dy);
      if (distance >= reach) return;
      const float value = Light(x, y) - star.sky, light = Or(value, 0.f);
      const bool inside = image.Contains(x, y), own = IsDefined(At(x, y));
      const Flags marks = inside ? flags(x, y) : Flags{0};
      const float pixel_variance = Or(own ? variance(x, y) : kNan, Square(noise));
      const float doubt = !own || (marks & mended) != 0 ? Square(kMendingError * light) : 0.f;
      const float hole = IsDefined(value) ? 0.f : 1.f;
      const bool is_full = own && light + sky_level > full * inverse_flat(x, y);
      const float clipped = is_full || (marks & flag::kSaturated) != 0 ? 1.f : 0.f;
      const float ghost = (marks & flag::kPersistence) != 0 ? 1.f : 0.f;
      NIGHTJAR_UNROLL
      for (int k = 0; k < kApertures; ++k) {
        const float share = Saturate(0.5f + slope * (radii[k] - distance));
        star.flux[k] += share * light, star.variance[k] += share * share * pixel_variance;
        area[k] += share, mending[k] += share * share * doubt;
        holes[k] += share * hole, saturated[k] += share * clipped, afterimage[k] += share * ghost;
      }
    });
    star.incomplete = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < kApertures; ++k) {
      const auto bit = static_cast<std::uint8_t>(1 << k);
      const float random = team.Sum(star.variance[k]) + Square(team.Sum(area[k])) * sky_variance;
      const float mended_variance = team.Sum(mending[k]), ghosts = team.Sum(afterimage[k]);
      star.flux[k] = team.Sum(star.flux[k]), star.variance[k] = random + mended_variance;
      if (team.Sum(holes[k]) > 0) star.incomplete |= bit;
      if (team.Sum(saturated[k]) > 0) star.saturated |= bit;
      if (ghosts > 0 || mended_variance > random) star.tainted |= bit;
    }
  }
};

}  // namespace nightjar
