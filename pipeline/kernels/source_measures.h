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

  NIGHTJAR_HD int count() const { return rings.height; }
  template <class Team>
  NIGHTJAR_HD void operator()(int index, Team team) const {
    for (int ring = team.rank(); ring < rings.width; ring += Team::kSize) Sample(ring, index);
  }

  NIGHTJAR_HD void Sample(int ring, int index) const {
    constexpr float kCosine = 0.98078528f, kSine = 0.19509032f;  // from one sample to the next
    const PointLight star = stars[index];
    // Cholesky's factor of the radius's form takes a circle to the ellipse.
    const float a = sqrtf(star.xx), b = star.xy / a, c = sqrtf(star.yy - b * b);
    const float x_by_u = 1 / a, x_by_v = -b / (a * c), y_by_v = 1 / c;
    float u = SigmasOf(ring) * RadialLight::kStepsInSigma, v = 0;
    EightSorted arcs{};
    float lights = 0, variances = 0, samples = 0;
    NIGHTJAR_NO_UNROLL
    for (int arc = 0; arc < 8; ++arc) {
      float excess = 0, taken = 0, highest = -kInfinity, lowest = kInfinity;
      for (int k = 0; k < kSamples / 8; ++k) {
        const int x = static_cast<int>(rintf(star.x + x_by_u * u + x_by_v * v)),
                  y = static_cast<int>(rintf(star.y + y_by_v * v));
        const float turned = u * kCosine - v * kSine;
        v = u * kSine + v * kCosine, u = turned;
        if (!light.Contains(x, y) || !IsDefined(light(x, y)) || !(weight(x, y) > 0)) continue;
        const float undrawn = ring > kProfileRings ? 0.f : star.flux - star.DrawnFlux(x, y);
        const float value = light(x, y) - (undrawn != 0 ? undrawn * star.Share(profile, x, y) : 0.f);
        excess += value, taken += 1, highest = Max(highest, value), lowest = Min(lowest, value);
        lights += light(x, y), variances += variance.data ? variance(x, y) * weight(x, y) : 0.f;
      }
      // Near enough to the ring's median, which faint neighbours do not move.
      arcs.Insert(arc, taken > 2 ? (excess - highest - lowest) / (taken - 2) : excess / taken),
          samples += taken;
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
    PointLight own = fit.light;
    SourcePixels image = pixels;
    RadialLight table = profile;
    const Rect box = BoxAround(own.x, own.y, static_cast<int>(2 * own.sigma) + 1);
    float whole[1], sums[2], saturated = 0;
    SumInBox(
        {0, 0, box.width, box.height}, 1, {box.width + kBoxLanes, box.height}, team, whole,
        [&](int x, int y, float(&parts)[1]) { parts[0] = Square(own.Share(table, box.x + x, box.y + y)); });
    SumInBox(box, 1, flags.size(), team, sums, [&](int x, int y, float(&parts)[2]) {
      const float share = own.Share(table, x, y),
                  others = image.light(x, y) - image.residual(x, y) - own.flux * share;
      parts[0] = share * (IsDefined(others) ? share : 0.f), parts[1] = share * Or(others, 0.f);
    });
    found.covered = sums[0] / whole[0], found.neighbours = sums[1] / sums[0];
    const Rect within = Intersection(box, {0, 0, flags.width, flags.height});
    for (int y = within.y + team.rank(); y < within.top(); y += Team::kSize) {
      for (int x = within.x; x < within.right(); ++x)
        saturated += (flags(x, y) & flag::kSaturated) != 0 ? 1.f : 0.f;
    }
    found.saturated = team.Sum(saturated) > 0;
  }

  // An undefined pixel counts with the light that the fit gives it.
  template <class Team>
  NIGHTJAR_HD void SumApertures(const SourceFit& fit, SourceMeasures& found, Team team) const {
    constexpr int kCount = SourceMeasures::kApertures;
    PointLight own = fit.light;
    SourcePixels image = pixels;
    RadialLight table = profile;
    const int reach = static_cast<int>(radii[kCount - 1] + 1);
    const LocalSky sky = LocalSky::Around(pixels, own.x, own.y, Max(reach, fit.reach), team);
    const float level = sky.level;
    float edges[kCount], sums[3 * kCount];  // the flux, its variance and the area of each
    NIGHTJAR_UNROLL
    for (int k = 0; k < kCount; ++k) edges[k] = radii[k] + 0.5f;
    SumInBox(BoxAround(own.x, own.y, reach), 1, flags.size(), team, sums,
             [&](int x, int y, float(&parts)[3 * kCount]) {
               const float distance =
                   sqrtf(Square(static_cast<float>(x) - own.x) + Square(static_cast<float>(y) - own.y));
               const float left = image.residual(x, y) - level, variance = image.Variance(x, y, level);
               const float light = own.Drawn(table, x, y) + Or(left, 0.f);
               const float noise = IsDefined(left) ? variance : 0.f, area = IsDefined(left) ? 1.f : 0.f;
               NIGHTJAR_UNROLL
               for (int k = 0; k < kCount; ++k) {
                 const float share = Saturate(edges[k] - distance);
                 parts[3 * k] = share * light, parts[3 * k + 1] = share * noise,
                           parts[3 * k + 2] = share * area;
               }
             });
    NIGHTJAR_UNROLL
    for (int k = 0; k < kCount; ++k) {
      found.flux[k] = sums[3 * k];
      found.variance[k] = fit.noise * (sums[3 * k + 1] + sky.variance * Square(sums[3 * k + 2]));
    }
  }

  // exp(-square / 2), to 1e-4 and without a call. `square` is at most 32.
  NIGHTJAR_HD static float Window(float square) {
    const float u = square / 64;
    return Square(Square(Square(Square(Square(1 - u + 0.5f * u * u)))));
  }

  struct Ellipse {
    float x, y, xx, xy, yy;
  };

  // The sums of 1, dx, dy, dx^2, dx dy and dy^2 under a Gaussian window. A wide one needs only a lattice of
  // its pixels. Gives the first over its noise.
  template <class Team>
  NIGHTJAR_HD float SumUnder(Ellipse e, const SourceFit& fit, float sky, Team team, float (&m)[6]) const {
    PointLight own = fit.light;
    In<float> residual = pixels.residual;
    RadialLight table = profile;
    const float norm = 1 / (e.xx * e.yy - e.xy * e.xy);
    const int reach = static_cast<int>(3.5f * sqrtf(Max(e.xx, e.yy)) + 1), stride = 1 + reach / 24;
    SumInBox(
        BoxAround(e.x, e.y, reach), stride, residual.size(), team, m, [&](int x, int y, float(&parts)[6]) {
          const float dx = static_cast<float>(x) - e.x, dy = static_cast<float>(y) - e.y;
          const float square = norm * (e.yy * dx * dx - 2 * e.xy * dx * dy + e.xx * dy * dy);
          const float w =
              (Or(residual(x, y) - sky, 0.f) + own.Drawn(table, x, y)) * Window(Min(square, 32.f));
          parts[0] = w, parts[1] = w * dx, parts[2] = w * dy, parts[3] = w * dx * dx, parts[4] = w * dx * dy;
          parts[5] = w * dy * dy;
        });
    return 2 * static_cast<float>(stride) * m[0] / sqrtf(fit.flux_variance * own.density / sqrtf(norm));
  }

  // Adaptive moments, as in MeasureStars.
  template <class Team>
  NIGHTJAR_HD void FindMoments(const SourceFit& fit, SourceMeasures& found, Team team) const {
    constexpr float kLeastVariance = 0.35f, kMostSigmas = 60, kLeastWideSnr = 12;  // px^2; of a star's
    const PointLight& own = fit.light;
    const float inverse = Square(RadialLight::kStepsInSigma) / (own.xx * own.yy - own.xy * own.xy);
    Ellipse e{own.x, own.y, own.yy * inverse, -own.xy * inverse, own.xx * inverse};
    float sky = fit.sky.level;
    for (int round = 0; round < 24; ++round) {
      const float sigma = sqrtf(Max(e.xx, e.yy));
      if (sigma > 1.7f * own.sigma) sky = Min(sky, 0.f);  // the sky's boxes lie on so wide a source
      float m[6];
      const float snr = SumUnder(e, fit, sky, team, m);
      if (!(snr > (sigma > 2.5f * own.sigma ? kLeastWideSnr : 0.f)) || sigma > kMostSigmas * own.sigma)
        return;
      const float dx = m[1] / m[0], dy = m[2] / m[0];
      const float xx = m[3] / m[0] - dx * dx, xy = m[4] / m[0] - dx * dy, yy = m[5] / m[0] - dy * dy;
      // A matched window halves an offset, and one much wider than the source leaves it whole.
      const float gain = 1 / (1 - Clamp((xx + yy) / (e.xx + e.yy), 0.f, 0.5f));
      Ellipse next{e.x + Clamp(gain * dx, -sigma, sigma), e.y + Clamp(gain * dy, -sigma, sigma),
                   Max(Clamp(4 * xx - e.xx, 0.5f * e.xx, 2 * e.xx), kLeastVariance), 0,
                   Max(Clamp(4 * yy - e.yy, 0.5f * e.yy, 2 * e.yy), kLeastVariance)};
      const float most_xy = 0.95f * sqrtf(next.xx * next.yy);
      next.xy = Clamp(e.xy + gain * (2 * xy - e.xy), -most_xy, most_xy);
      const float change = Max(Max(fabsf(next.xx / e.xx - 1), fabsf(next.yy / e.yy - 1)),
                               Max(fabsf(next.xy - e.xy) / most_xy, 2 * Max(fabsf(dx), fabsf(dy)) / sigma));
      e = next;
      if (Max(fabsf(e.x - own.x), fabsf(e.y - own.y)) > own.sigma + sigma) return;
      if (change < Clamp(1.4f / snr, 0.02f, 0.2f)) {
        found.x = e.x, found.y = e.y, found.xx = e.xx, found.xy = e.xy, found.yy = e.yy;
        return;
      }
    }
  }
};

using SourceMeasureOperations = Operations<SampleRings, MeasureSources>;

}  // namespace nightjar
