// Sky subtraction: the running sky, the background mesh, fringes and stripes.
#pragma once

#include "pipeline/kernels/sorting.h"

namespace nightjar {

// A neighbouring frame, and what brings it to the level of the frame at hand.
struct SkyNeighbour {
  const float* pixels = nullptr;
  float scale = kNan, offset = 0;  // a scale of NaN marks an unused place
  float lead = 0;                  // how much later it was taken, in the units of the drift
};

// Takes each pixel's sky from the same pixel of the neighbours. Without masks it is their median. With
// masks it is a clipped mean, which adds less noise.
template <int kPlaces, bool kMasked>
struct SubtractRunningSky {
  static constexpr int kEnoughSky = 3;
  static constexpr int kPixelsPerThread = 1;

  SkyNeighbour neighbours[kPlaces];
  In<float> calibrated;
  const float* drift;      // with kMasked: how fast each pixel's sky changes; any plane when the leads are 0
  float level;             // ADU/s; the sky of a pixel that no neighbour has
  float typical_variance;  // of an empty pixel
  float shot_variance;     // (ADU/s)^2 for each ADU/s of light
  float neighbour_variance;  // of a scaled neighbour, relative to this frame
  float least_reach;         // a floor on the sigma for clipping, where the variance is a guess
  float flat_variance;       // relative; the flat's noise cancels in the sky but not in sources
  Out<float> science, variance;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const std::ptrdiff_t at = static_cast<std::ptrdiff_t>(y) * science.width + x;
    const float value = calibrated(x, y), own_variance = LoadConstant(variance.data + at);
    const Flags raised = LoadConstant(flags.data + at);
    float samples[kPlaces];
    Gather(at, samples);
    Middle middle = MiddleOf(samples);
    const float count = static_cast<float>(middle.defined);
    float sky = Or(middle.median(), level);
    const float empty_variance =
        Max(Or(own_variance - (value - sky) * shot_variance, 0.f), 0.25f * typical_variance);
    const float sample_variance = neighbour_variance * Min(empty_variance, 16 * typical_variance);
    // The variance of the median of n normal samples, fitted to within 5% for any n.
    float share =
        Min(Divide(1.5708f, count + (middle.defined % 2 == 0 ? 1.3f : 0.5f)), count == 2 ? 0.5f : 1.f);
    if constexpr (kMasked) {
      float sum = 0, kept = 0;
      NIGHTJAR_UNROLL
      for (const float sample : samples) {
        const bool near = Square(sample - sky) <= Square(3.3f) * Max(sample_variance, Square(least_reach));
        sum += near ? sample - sky : 0.f;
        kept += near ? 1.f : 0.f;
      }
      share = kept > 0 ? Divide(1.f, kept) : share;
      sky += sum * share;
    }
    science(x, y) = value - sky;
    variance(x, y) = own_variance + share * sample_variance + flat_variance * Square(value - sky);
    flags(x, y) =
        static_cast<Flags>(raised | ((middle.defined == 0) & IsDefined(value) ? flag::kPoorSky : 0));
  }

  // Marked samples have had the deep stack's light taken out. They serve where too few others are left.
  NIGHTJAR_HD void Gather(std::ptrdiff_t at, float (&samples)[kPlaces]) const {
    float stored[kPlaces];
    int clear = 0;
    const float rate = kMasked ? LoadConstant(drift + at) : 0.f;
    NIGHTJAR_UNROLL
    for (int k = 0; k < kPlaces; ++k) {
      stored[k] = LoadConstant(neighbours[k].pixels + at);
      samples[k] = stored[k] * neighbours[k].scale + neighbours[k].offset;
      if constexpr (kMasked) samples[k] -= neighbours[k].lead * rate;
      clear += IsDefined(samples[k]) & !HasObjectMark(stored[k]) ? 1 : 0;
    }
    if constexpr (kMasked) {
      NIGHTJAR_UNROLL
      for (int k = 0; k < kPlaces; ++k)
        samples[k] = HasObjectMark(stored[k]) & (clear >= kEnoughSky) ? kNan : samples[k];
    }
  }
};

// A frame as its neighbours' sky sees it: objects are marked, and their light is taken out.
struct RemoveObjects {
  In<float> calibrated, expected;
  Out<float> sky_sample;

  NIGHTJAR_HD Size extent() const { return sky_sample.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float light = expected(x, y);
    const bool object = HasObjectMark(light);
    sky_sample(x, y) = WithObjectMark(calibrated(x, y) - (object ? light : 0.f), object);
  }
};

// The light that a change of seeing would move about: what is both bright and unlike its surroundings.
struct SharpLight {
  In<float> light, surroundings;
  Out<float> sharp;

  NIGHTJAR_HD Size extent() const { return sharp.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float value = Or(light(x, y), 0.f);
    sharp(x, y) = Min(value, fabsf(value - Or(surroundings(x, y), 0.f)));
  }
};

// Where `sharp` exceeds the limit, a frame's sky becomes NaN or, with `fill`, that of `around`.
struct ReplaceUnderStars {
  In<float> sky_sample, sharp, around;
  float limit;
  bool fill;
  Out<float> replaced;

  NIGHTJAR_HD Size extent() const { return replaced.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float sample = sky_sample(x, y), filled = WithObjectMark(Or(around(x, y), sample), true);
    const float instead = fill ? filled : kNan;
    replaced(x, y) = (sharp(x, y) > limit) & IsDefined(sample) ? instead : sample;
  }
};

// Nothing on the sky is darker than the sky. Such a spot is a star, a hit or a trail in a neighbour.
struct FlagDarkSpots {
  static constexpr float kCoreSigma = 5, kRimSigma = 1.5f;

  In<float> science, variance;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD bool IsDark(int x, int y, float sigma) const {
    const float value = science(x, y);
    return (value < 0) & (value * value > sigma * sigma * variance(x, y));
  }
  NIGHTJAR_HD void operator()(int x, int y) const {
    if (!IsDark(x, y, kRimSigma)) return;
    bool core = false;
    for (int k = 0; k < 9; ++k) {
      const int column = x + k % 3 - 1, row = y + k / 3 - 1;
      core = core || (science.Contains(column, row) && IsDark(column, row, kCoreSigma));
    }
    if (core) flags(x, y) = static_cast<Flags>(flags(x, y) | flag::kOutlier);
  }
};

// Adds the noise of the masters, which stays in a frame that has no running sky.
struct AddCalibrationNoise {
  In<float> calibrated;
  float offset_variance, flat_variance;
  Out<float> science, variance;

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float value = calibrated(x, y);
    variance(x, y) = LoadConstant(&variance(x, y)) + offset_variance + flat_variance * value * value;
    science(x, y) = value;
  }
};

// Catmull-Rom interpolation along one axis of a mesh that has kMeshMargin extra cells on each side.
inline constexpr int kMeshMargin = 2;

struct MeshTaps {
  int first;
  float weights[4];

  NIGHTJAR_HD static MeshTaps At(int pixel, float cells_per_pixel) {
    const float position = (static_cast<float>(pixel) + 0.5f) * cells_per_pixel - 0.5f + kMeshMargin;
    const int cell = static_cast<int>(position);
    const float t = position - static_cast<float>(cell), s = 1 - t;
    return {
        cell - 1,
        {-0.5f * t * s * s, 1 + t * t * (1.5f * t - 2.5f), 1 + s * s * (1.5f * s - 2.5f), -0.5f * s * t * t}};
  }
};

// Interpolates each row of the mesh to the frame's width.
struct WidenMesh {
  In<float> mesh;
  Out<float> rows;

  NIGHTJAR_HD Size extent() const { return rows.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const MeshTaps taps =
        MeshTaps::At(x, static_cast<float>(mesh.width - 2 * kMeshMargin) / static_cast<float>(rows.width));
    float sum = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 4; ++k) sum += taps.weights[k] * mesh(taps.first + k, y);
    rows(x, y) = sum;
  }
};

struct SubtractMesh {
  In<float> rows;  // from WidenMesh
  float cells_per_pixel;
  Out<float> science;

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    MeshTaps taps = MeshTaps::At(y, cells_per_pixel);
    float sum = 0;
    NIGHTJAR_UNROLL
    for (int k = 0; k < 4; ++k) sum += taps.weights[k] * rows(x, taps.first + k);
    science(x, y) = LoadConstant(&science(x, y)) - sum;
  }
};

// Subtracts a value from each row, or from each column.
struct SubtractLines {
  const float* levels;
  bool columns;
  Out<float> science;

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    science(x, y) -= columns ? LoadConstant(levels + x) : LoadConstant(levels + y);
  }
};

struct FringeCovariance {
  float residual, pattern;
};

// In each cell, the covariances of a sky-subtracted frame and of its sky with that sky one pixel further.
// The lag keeps the sky's own noise, which both share, out of the fit.
struct CorrelateFringes {
  static constexpr int kCell = 64;

  In<float> residual, pattern;
  In<float> objects;  // may be null
  float limit;        // ADU/s from the cell's mean: brighter pixels are stars
  FringeCovariance* cells;

  NIGHTJAR_HD int columns() const { return (residual.width - 1) / kCell; }
  NIGHTJAR_HD int count() const { return columns() * (residual.height / kCell); }
  template <class Team>
  NIGHTJAR_HD void operator()(int cell, Team team) const {
    const int left = cell % columns() * kCell, bottom = cell / columns() * kCell;
    float mean[2] = {0, 0}, reach = kInfinity;
    FringeCovariance covariance{};
    for (int round = 0; round < 3; ++round, reach = limit) {
      float n = 0, sum[2] = {0, 0};
      covariance = {};
      for (int k = team.rank(); k < kCell * kCell; k += Team::kSize) {
        const int x = left + k % kCell, y = bottom + k / kCell;
        const float a = residual(x, y) - mean[0], b = pattern(x, y) - mean[1],
                    lagged = pattern(x + 1, y) - mean[1];
        if (!(fabsf(a) <= reach) || !IsDefined(b + lagged) || (objects.data && HasObjectMark(objects(x, y))))
          continue;
        n += 1, sum[0] += a, sum[1] += b;
        covariance.residual += a * lagged, covariance.pattern += b * lagged;
      }
      n = Max(team.Sum(n), 1.f);
      mean[0] += team.Sum(sum[0]) / n, mean[1] += team.Sum(sum[1]) / n;
    }
    covariance = {team.Sum(covariance.residual), team.Sum(covariance.pattern)};
    if (team.rank() == 0) cells[cell] = covariance;
  }
};

using SkyOperations =
    Operations<SubtractRunningSky<8, false>, SubtractRunningSky<8, true>, SubtractRunningSky<16, false>,
               SubtractRunningSky<16, true>, RemoveObjects, AddCalibrationNoise, WidenMesh, SubtractMesh,
               SubtractLines, CorrelateFringes, SharpLight, ReplaceUnderStars, FlagDarkSpots>;

}  // namespace nightjar
