// The planes of a subtraction: convolution, the difference, its noise, the score and its peaks.
#pragma once

#include "pipeline/kernels/kernel_fit.h"
#include "pipeline/kernels/stack_blur.h"
#include "pipeline/kernels/stars.h"

namespace nightjar::difference {

// A kernel is constant over a square of this many pixels a side.
inline constexpr int kTile = 32;

// The box over which the match varies. Beyond it, the match is that of its edge.
struct FieldBox {
  float centre_x, centre_y, inverse_half_width, inverse_half_height;

  // From -1 to 1.
  NIGHTJAR_HD float U(float x) const { return Clamp((x - centre_x) * inverse_half_width, -1.f, 1.f); }
  NIGHTJAR_HD float V(float y) const { return Clamp((y - centre_y) * inverse_half_height, -1.f, 1.f); }
};

// The parabola through values at -1, 0 and 1.
NIGHTJAR_HD float Parabola(float before, float middle, float after, float at) {
  return middle + 0.5f * at * (after - before + at * (after + before - 2 * middle));
}

// A number that varies slowly over the field, by its values on the box's corners, edges and centre.
struct FieldMap {
  FieldBox box;
  float values[9];

  NIGHTJAR_HD float At(float x, float y) const {
    const float u = box.U(x);
    return Parabola(Parabola(values[0], values[1], values[2], u),
                    Parabola(values[3], values[4], values[5], u),
                    Parabola(values[6], values[7], values[8], u), box.V(y));
  }
};

NIGHTJAR_HD float MiddleOfTile(int tile) {
  return static_cast<float>(tile * kTile) + 0.5f * (kTile - 1);
}

struct DrawKernels {
  In<float> terms;  // a row of taps for each of kFieldTerms
  FieldBox box;
  int tiles_across;
  Out<float> kernels;  // a row of taps for each tile

  NIGHTJAR_HD Size extent() const { return kernels.size(); }
  NIGHTJAR_HD void operator()(int tap, int tile) const {
    const float u = box.U(MiddleOfTile(tile % tiles_across)), v = box.V(MiddleOfTile(tile / tiles_across));
    kernels(tap, tile) = terms(tap, 0) + u * (terms(tap, 1) + u * terms(tap, 3) + v * terms(tap, 4)) +
                         v * (terms(tap, 2) + v * terms(tap, 5));
  }
};

// Copies an image into a larger one, with 0 around it and for what is undefined.
struct Pad {
  In<float> image;
  int margin;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    out(x, y) = image.Contains(x - margin, y - margin) ? Or(image(x - margin, y - margin), 0.f) : 0.f;
  }
};

// out(p) is the sum of kernel(t) image(p + t). A team takes a tile.
struct Correlate {
  In<float> padded;   // whole tiles, with a margin of `radius`
  In<float> kernels;  // a row of taps for each tile, or one row for all
  int radius;
  Out<float> out;

  NIGHTJAR_HD int count() const { return DivideUp(out.width, kTile) * DivideUp(out.height, kTile); }

  // A CPU's thread keeps two whole rows in its vector registers, and a GPU's a piece of a column.
  template <class Team>
  NIGHTJAR_HD void operator()(int tile, Team team) const {
    constexpr int kWide = Team::kSize == 1 ? kTile : 1, kHigh = Team::kSize == 1 ? 2 : 8;
    constexpr int kAcross = kTile / kWide;
    const int across = DivideUp(out.width, kTile);
    const float* kernel =
        kernels.data + static_cast<std::ptrdiff_t>(kernels.height > 1 ? tile : 0) * kernels.width;
    for (int block = team.rank(); block < kAcross * kTile / kHigh; block += Team::kSize) {
      Block<kWide, kHigh>(kernel, tile % across * kTile + block % kAcross * kWide,
                          tile / across * kTile + block / kAcross * kHigh);
    }
  }

  template <int kWide, int kHigh>
  NIGHTJAR_HD void Block(const float* kernel, int left, int bottom) const {
    const int side = 2 * radius + 1;
    const std::ptrdiff_t stride = padded.width;
    float sums[kHigh][kWide] = {};
    for (int row = 0; row < side; ++row) {
      const float* pixels = padded.data + (bottom + row) * stride + left;
      for (int tap = 0; tap < side; ++tap, ++pixels, ++kernel) {
        const float weight = LoadConstant(kernel);
        NIGHTJAR_UNROLL
        for (int y = 0; y < kHigh; ++y) {
          for (int x = 0; x < kWide; ++x) sums[y][x] += weight * LoadConstant(pixels + y * stride + x);
        }
      }
    }
    NIGHTJAR_UNROLL
    for (int y = 0; y < kHigh; ++y) {
      for (int x = 0; x < kWide; ++x) {
        if (left + x < out.width && bottom + y < out.height) out(left + x, bottom + y) = sums[y][x];
      }
    }
  }
};

// Gives a lone undefined pixel, or one of a bad line, the mean of two opposite neighbours. A value that is
// such a guess, here or from an earlier step, gets a variance to match.
struct MendScience {
  In<float> light, variance;
  In<Flags> flags;
  float variance_factor;
  Out<float> out_light, out_variance;

  NIGHTJAR_HD Size extent() const { return out_light.size(); }
  NIGHTJAR_HD int reach() const { return 1; }
  NIGHTJAR_HD static float Mended(In<float> plane, Around at) {
    const float across = plane(at.left, at.y) + plane(at.right, at.y),
                along = plane(at.x, at.below) + plane(at.x, at.above);
    return Or(plane(at.x, at.y), 0.25f * (Or(across, along) + Or(along, across)));
  }
  NIGHTJAR_HD void operator()(Around at) const {
    const float value = Mended(light, at);
    const bool guessed =
        !IsDefined(light(at.x, at.y)) | ((flags(at.x, at.y) & (flag::kCosmicRay | flag::kFilled)) != 0);
    const float noise = variance_factor * Mended(variance, at) + Square((guessed ? 0.5f : 0.f) * value);
    out_light(at.x, at.y) = IsDefined(noise) ? value : kNan;
    out_variance(at.x, at.y) = noise;
  }
};

// 1 at the pixels that spoil their neighbours: those that the blurred image lacks, and saturated stars. What
// saturates only tonight, where the template is dark, stays: it may be a nova.
struct MarkGaps {
  In<float> blurred, science, reference;
  In<Flags> science_flags, template_flags;
  float flux_scale;
  int margin;
  Out<float> gaps;  // as Pad would give them, but with 1 around

  NIGHTJAR_HD Size extent() const { return gaps.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const int x = Clamp(column - margin, 0, science.width - 1),
              y = Clamp(row - margin, 0, science.height - 1);
    const bool outside = (x != column - margin) | (y != row - margin);
    const bool old_star = !(flux_scale * reference(x, y) < 0.02f * science(x, y));
    const bool saturated = ((template_flags(x, y) & flag::kSaturated) != 0) |
                           (((science_flags(x, y) & flag::kSaturated) != 0) & old_star);
    gaps(column, row) = outside | saturated | !IsDefined(blurred(x, y)) ? 1.f : 0.f;
  }
};

struct TakeDifference {
  In<float> science, reference;  // one of them blurred
  In<float> near_gaps;           // above 0 where the result is unknown
  bool blurred_science;
  FieldMap kernel_sum;
  Out<float> matched, difference;

  NIGHTJAR_HD Size extent() const { return difference.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float sum = kernel_sum.At(MiddleOfTile(x / kTile), MiddleOfTile(y / kTile));
    const float scale = blurred_science ? 1 / sum : 1.f, old = scale * reference(x, y);
    const float change = scale * science(x, y) - old;
    const bool known = near_gaps(x, y) < 0.5f;
    matched(x, y) = known ? old : kNan;
    difference(x, y) = known ? change : kNan;
  }
};

// What each pixel adds to the variance of the filtered difference.
struct ShareVariance {
  In<float> science_variance, template_variance, matched, difference;
  float template_shot;  // per ADU/s of the matched template, where its variance lacks that
  FieldMap science_gain, template_gain;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float u = static_cast<float>(x), v = static_cast<float>(y);
    const float old = template_variance(x, y) + template_shot * Max(Or(matched(x, y), 0.f), 0.f);
    const float sum = science_gain.At(u, v) * science_variance(x, y) + template_gain.At(u, v) * old;
    out(x, y) = IsDefined(difference(x, y)) ? sum : kNan;
  }
};

// The corrected score of Zackay, Ofek and Gal-Yam 2016, ApJ 830, 27. Errors of a steady source's flux, place
// and shape go as its light, its slope and its curvature.
struct TakeScore {
  In<float> filtered, variance, difference;
  In<float> host;          // the matched template through the same filter
  In<float> noise_factor;  // by which the sky's scatter exceeds `variance`
  float least_noise_factor;
  float flux_scatter, position_scatter;
  float blur_scatter;  // px^2
  int step;
  Out<float> error, score;

  NIGHTJAR_HD Size extent() const { return score.size(); }
  NIGHTJAR_HD int reach() const { return step; }
  NIGHTJAR_HD void operator()(Around at) const {
    const int x = at.x, y = at.y;
    float v[9];
    at.Gather(host, v);
    const float per_area = 1 / static_cast<float>(step * step);
    const float slope2 = 0.25f * (Square(v[5] - v[3]) + Square(v[7] - v[1]));
    const float bend2 = Square(v[3] + v[5] - 2 * v[4]) + Square(v[1] + v[7] - 2 * v[4]) +
                        0.125f * Square(v[0] + v[8] - v[2] - v[6]);
    const float sigma = sqrtf(Square(Max(noise_factor(x, y), least_noise_factor)) * variance(x, y) +
                              Square(flux_scatter * v[4]) + Square(position_scatter) * per_area * slope2 +
                              0.5f * Square(blur_scatter * per_area) * bend2);
    const float known = IsDefined(difference(x, y)) & (sigma > 0) ? sigma : kNan;
    error(x, y) = known;
    score(x, y) = filtered(x, y) / known;
  }
};

// The filtered difference over what the variances alone predict.
struct Standardise {
  In<float> filtered, variance, difference;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float ratio = filtered(x, y) / sqrtf(variance(x, y));
    out(x, y) = IsDefined(difference(x, y)) & IsDefined(ratio) ? ratio : kNan;
  }
};

// The second difference along both axes, scaled so that white noise keeps its variance. Hardly anything of a
// galaxy or of a star's wings passes. A star's core is told by its curvature along one axis, which for noise
// is independent of the result.
struct Roughen {
  In<float> image;
  float limit;  // of that curvature, scaled likewise; beyond it the result is undefined
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return out.size(); }
  NIGHTJAR_HD int reach() const { return 1; }
  NIGHTJAR_HD void operator()(Around at) const {
    float v[9];
    at.Gather(image, v);
    const float corners = v[0] + v[2] + v[6] + v[8], sides = v[3] + v[5], ends = v[1] + v[7];
    const float across = corners + sides - 2 * (ends + v[4]), along = corners + ends - 2 * (sides + v[4]);
    const float rough = (corners - 2 * (sides + ends) + 4 * v[4]) / 6;
    out(at.x, at.y) = Square(across) + Square(along) <= 18 * Square(limit) ? rough : kNan;
  }
};

// Peaks and pits of the score. Their heights are positive.
struct FindExtremes {
  In<float> score;
  float threshold;
  PeakGrid peaks;

  NIGHTJAR_HD Size extent() const { return score.size(); }
  NIGHTJAR_HD bool Test(Around at) const { return fabsf(score(at.x, at.y)) > threshold; }
  NIGHTJAR_HD void Found(int x, int y) const {
    float values[9];
    Around::Mirrored(x, y, 1, score.size()).Gather(score, values);
    bool beaten = false;
    NIGHTJAR_UNROLL
    for (const float value : values) beaten |= values[4] > 0 ? value > values[4] : value < values[4];
    if (!beaten) peaks.Offer(x, y, score.size(), fabsf(values[4]));
  }
};

// Copies squares of an image into one column of them.
template <class T>
struct CutSquares {
  static constexpr int kPixelsPerThread = 1;

  In<T> image;
  const Corner* corners;
  T outside;
  Out<T> squares;

  NIGHTJAR_HD Size extent() const { return squares.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const Corner corner = corners[row / squares.width];
    const int x = corner.x + column, y = corner.y + row % squares.width;
    squares(column, row) = image.Contains(x, y) ? image(x, y) : outside;
  }
};

using SubtractionOperations =
    Operations<EvenOutBlur, DrawKernels, Pad, Correlate, MendScience, MarkGaps, TakeDifference, ShareVariance,
               TakeScore, Standardise, Roughen, FindExtremes, CutSquares<float>, CutSquares<Flags>>;

}  // namespace nightjar::difference
