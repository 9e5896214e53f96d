// Measuring a stack's PSF, and its sources once they have been fitted.
#pragma once

#include "pipeline/kernels/source_fit.h"

namespace nightjar {

struct RingLight {
  float excess;      // over the star's model
  float unevenness;  // how far its arcs differ from that: about one sigma
  float light;
  float variance;  // times the weight
};

// Rings around stars, by the elliptical radius. Each sample is the nearest pixel less the
// model at that very pixel, so that no interpolation widens the profile.
struct SampleRings {
  static constexpr int kPixelsPerThread = 1;
  static constexpr int kRingsInSigma = 2, kSamples = 32;
  static constexpr int kProfileRings =
      kRingsInSigma * RadialLight::kSigmas;  // the later ones lie wider apart

  NIGHTJAR_HD static float SigmasOf(int ring) {
    return static_cast<float>(ring + 2 * Max(ring - kProfileRings, 0)) / kRingsInSigma;
  }

  In<float> light, variance, weight;  // `variance` may be null
  RadialLight profile;
  const PointLight* stars;  // as they have been drawn out of `light`, if they have
  Out<RingLight> rings;     // a row for each star

  NIGHTJAR_HD Size extent() const { return rings.size(); }
  NIGHTJAR_HD void operator()(int ring, int index) const {
    constexpr float kCosine = 0.98078528f, kSine = 0.19509032f;  // from one sample to the next
    const PointLight star = stars[index];
    // Cholesky's factor of the radius's form takes a circle to the ellipse.
    const float a = sqrtf(star.xx), b = star.xy / a, c = sqrtf(star.yy - b * b);
    float u = SigmasOf(ring) * RadialLight::kStepsInSigma, v = 0;
    EightSorted arcs{};
    float lights = 0, variances = 0, samples = 0;
    NIGHTJAR_NO_UNROLL
    for (int arc = 0; arc < 8; ++arc) {
      float excess = 0, count = 0, highest = -kInfinity, lowest = kInfinity;
      for (int k = 0; k < kSamples / 8; ++k) {
        const int x = static_cast<int>(rintf(star.x + (u - b * v / c) / a)),
                  y = static_cast<int>(rintf(star.y + v / c));
        const float turned = u * kCosine - v * kSine;
        v = u * kSine + v * kCosine, u = turned;
        if (!light.Contains(x, y) || !IsDefined(light(x, y)) || !(weight(x, y) > 0)) continue;
        const float value = light(x, y) + star.Drawn(profile, x, y) - star.flux * star.Share(profile, x, y);
        excess += value, count += 1, highest = Max(highest, value), lowest = Min(lowest, value);
        lights += light(x, y), variances += variance.data ? variance(x, y) * weight(x, y) : 0.f;
      }
      // Near enough to the ring's median, which faint neighbours do not move.
      arcs.Insert(arc, count > 2 ? (excess - highest - lowest) / (count - 2) : excess / count),
          samples += count;
    }
    rings(ring, index) = {arcs.Middle(), (arcs.values[6] - arcs.values[1]) / 1.7f, lights / samples,
                          variances / samples};
  }
};

struct SourceMeasures {
  static constexpr int kApertures = 3;

  float x, y, xx, xy, yy;  // of the Gaussian that fits best; NaN when none does
  float flux[kApertures], variance[kApertures];
  float neighbours;  // the flux that a fit would give to their light
  float covered;     // the share of a fit's weight that has pixels
  bool saturated;
};

// Each source is seen with its own light put back, and without its neighbours'.
struct MeasureSources {
  SourcePixels pixels;
  In<Flags> flags;
  RadialLight profile;
  const SourceFit* fits;
  int sources;
  bool shapes;
  int apertures;
  float radii[SourceMeasures::kApertures];  // ascending; those past `apertures` repeat the last
  SourceMeasures* measures;

  NIGHTJAR_HD int count() const { return sources; }
  template <class Team>
  NIGHTJAR_HD void operator()(int index, Team team) const {
    const SourceFit fit = fits[index];
    SourceMeasures found{kNan, kNan, kNan, kNan, kNan, {}, {}, 0, 0, false};
    InspectCore(fit, found, team);
    if (apertures > 0) SumApertures(fit, found, team);
    if (shapes && !found.saturated) FindMoments(fit, found, team);
    if (team.rank() == 0) measures[index] = found;
  }

  template <class Team>
  NIGHTJAR_HD void InspectCore(const SourceFit& fit, SourceMeasures& found, Team team) const {
    const PointLight& own = fit.light;
    const Rect box = BoxAround(own.x, own.y, static_cast<int>(2 * own.sigma) + 1);
    float whole = 0, covered = 0, neighbours = 0, saturated = 0;
    for (int k = team.rank(); k < box.width * box.height; k += Team::kSize) {
      const int x = box.x + k % box.width, y = box.y + k / box.width;
      const float share = own.Share(profile, x, y);
      whole += share * share;
      if (!flags.Contains(x, y)) continue;
      saturated += (flags(x, y) & flag::kSaturated) != 0 ? 1.f : 0.f;
      const float others = pixels.light(x, y) - pixels.residual(x, y) - own.flux * share;
      if (IsDefined(others)) covered += share * share, neighbours += share * others;
    }
    covered = team.Sum(covered);
    found.covered = covered / team.Sum(whole), found.neighbours = team.Sum(neighbours) / covered;
    found.saturated = team.Sum(saturated) > 0;
  }

  // An undefined pixel counts with the light that the fit gives it.
  template <class Team>
  NIGHTJAR_HD void SumApertures(const SourceFit& fit, SourceMeasures& found, Team team) const {
    constexpr int kCount = SourceMeasures::kApertures;
    const PointLight& own = fit.light;
    const int reach = static_cast<int>(radii[kCount - 1] + 1);
    const LocalSky sky = LocalSky::Around(pixels, own.x, own.y, Max(reach, fit.reach), team);
    float flux[kCount] = {}, variance[kCount] = {}, area[kCount] = {};
    ForEachInBox(BoxAround(own.x, own.y, reach), flags.size(), team, [&](int x, int y) {
      const float distance =
          sqrtf(Square(static_cast<float>(x) - own.x) + Square(static_cast<float>(y) - own.y));
      if (distance > radii[kCount - 1] + 0.5f) return;
      const float left = pixels.residual(x, y) - sky.level;
      const bool defined = IsDefined(left);
      const float light = own.Drawn(profile, x, y) + (defined ? left : 0.f);
      const float noise = defined ? pixels.Variance(x, y, sky.level) : 0.f;
      NIGHTJAR_UNROLL
      for (int k = 0; k < kCount; ++k) {
        const float share = Saturate(radii[k] + 0.5f - distance);
        flux[k] += share * light, variance[k] += share * noise, area[k] += defined ? share : 0.f;
      }
    });
    NIGHTJAR_UNROLL
    for (int k = 0; k < kCount; ++k) {
      found.flux[k] = team.Sum(flux[k]);
      const float pixel_part = team.Sum(variance[k]), sky_part = sky.variance * Square(team.Sum(area[k]));
      found.variance[k] = fit.noise * (pixel_part + sky_part);
    }
  }

  // exp(-square / 2), to 1e-4 and without a call. `square` is at most 32.
  NIGHTJAR_HD static float Window(float square) {
    const float u = square / 64;
    return Square(Square(Square(Square(Square(1 - u + 0.5f * u * u)))));
  }

  // Adaptive moments, as in MeasureStars.
  template <class Team>
  NIGHTJAR_HD void FindMoments(const SourceFit& fit, SourceMeasures& found, Team team) const {
    constexpr float kLeastVariance = 0.35f, kMostSigmas = 50;  // px^2; of a star's
    const PointLight& own = fit.light;
    const float inverse = Square(RadialLight::kStepsInSigma) / (own.xx * own.yy - own.xy * own.xy);
    float cx = own.x, cy = own.y, xx = own.yy * inverse, xy = -own.xy * inverse, yy = own.xx * inverse;
    float sky = fit.sky.level;
    const float error = sqrtf(Or(fit.flux_variance, 0.f)) / Max(own.flux, 1e-20f) + 1e-6f;
    const float tolerance = Clamp(0.7f * error, 0.01f, 0.1f);
    for (int round = 0; round < 20; ++round) {
      const float sigma = sqrtf(Max(xx, yy)), norm = 1 / (xx * yy - xy * xy);
      if (sigma > Min(kMostSigmas, Max(0.3f / error, 3.f)) * own.sigma) return;  // a faint one has run away
      // The sky's boxes lie on so wide a source.
      if (sigma > 1.7f * own.sigma) sky = Min(sky, 0.f);
      // A wide window needs only a lattice of its pixels.
      const int reach = static_cast<int>(3.5f * sigma + 1), stride = 1 + reach / 24,
                steps = DivideUp(reach, stride);
      const int left = static_cast<int>(rintf(cx)) - steps * stride,
                bottom = static_cast<int>(rintf(cy)) - steps * stride;
      const Size lattice{2 * steps + 1, 2 * steps + 1};
      float m[6] = {};
      ForEachInBox({0, 0, lattice.width, lattice.height}, lattice, team, [&](int column, int row) {
        const int x = left + column * stride, y = bottom + row * stride;
        const float dx = static_cast<float>(x) - cx, dy = static_cast<float>(y) - cy;
        const float square = norm * (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy);
        if (square > 16 || !flags.Contains(x, y)) return;
        const float w = (Or(pixels.residual(x, y) - sky, 0.f) + own.Drawn(profile, x, y)) * Window(square);
        m[0] += w, m[1] += w * dx, m[2] += w * dy, m[3] += w * dx * dx, m[4] += w * dx * dy,
            m[5] += w * dy * dy;
      });
      NIGHTJAR_UNROLL
      for (float& moment : m) moment = team.Sum(moment);
      if (!(m[0] > 0)) return;
      const float dx = m[1] / m[0], dy = m[2] / m[0];
      const float next_xx = Max(Clamp(4 * (m[3] / m[0] - dx * dx) - xx, 0.5f * xx, 2 * xx), kLeastVariance);
      const float next_yy = Max(Clamp(4 * (m[5] / m[0] - dy * dy) - yy, 0.5f * yy, 2 * yy), kLeastVariance);
      const float most_xy = 0.95f * sqrtf(next_xx * next_yy);
      const float next_xy = Clamp(4 * (m[4] / m[0] - dx * dy) - xy, -most_xy, most_xy);
      const float change = Max(Max(fabsf(next_xx / xx - 1), fabsf(next_yy / yy - 1)),
                               Max(fabsf(next_xy - xy) / most_xy, 2 * Max(fabsf(dx), fabsf(dy)) / sigma));
      cx += Clamp(2 * dx, -sigma, sigma), cy += Clamp(2 * dy, -sigma, sigma);
      xx = next_xx, xy = next_xy, yy = next_yy;
      if (Max(fabsf(cx - own.x), fabsf(cy - own.y)) > own.sigma + sigma) return;
      if (change < 2 * tolerance) {
        found.x = cx, found.y = cy, found.xx = xx, found.xy = xy, found.yy = yy;
        return;
      }
    }
  }
};

using SourceMeasureOperations = Operations<SampleRings, MeasureSources>;

}  // namespace nightjar
