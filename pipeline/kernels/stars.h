// Finding and measuring stars. A grid keeps the brightest of each cell, which bounds the work in a crowded
// field and spreads the stars over the frame.
#pragma once

#include "pipeline/kernels/kernel.h"

namespace nightjar {

// Starts as zeros.
struct CellPeak {
  std::uint64_t key;  // the highest peak's height, above its pixel's index; 0 for none
  int peaks;

  NIGHTJAR_HD float height() const { return FloatOf(static_cast<std::uint32_t>(key >> 32)); }
  NIGHTJAR_HD int x(int width) const { return static_cast<int>(static_cast<std::uint32_t>(key) % width); }
  NIGHTJAR_HD int y(int width) const { return static_cast<int>(static_cast<std::uint32_t>(key) / width); }
};

struct PeakGrid {
  CellPeak* cells;
  Size grid;

  NIGHTJAR_HD CellPeak& CellOf(int x, int y, Size image) const {
    return cells[y * grid.height / image.height * grid.width + x * grid.width / image.width];
  }

  // Never more than the final height.
  NIGHTJAR_HD float HeightSoFar(int x, int y, Size image) const {
    return CellPeak{Peek(CellOf(x, y, image).key), 0}.height();
  }

  // `height` is positive, so that its bits sort as it does.
  NIGHTJAR_HD void Offer(int x, int y, Size image, float height) const {
    CellPeak& cell = CellOf(x, y, image);
    AtomicMax(&cell.key,
              std::uint64_t{BitsOf(height)} << 32 | static_cast<std::uint32_t>(y * image.width + x));
    AtomicAdd(&cell.peaks, 1);
  }
};

struct FindPeaks {
  static constexpr int kSkyDistance = 8;

  In<float> image;
  float level;      // of the sky
  float threshold;  // for the mean of a peak's pixels
  PeakGrid peaks;

  // The mean of 3 x 3 pixels without the highest, so that a hot pixel is no star.
  NIGHTJAR_HD float Height(Around at) const {
    float values[9];
    at.Gather(image, values);
    float sum = 0, highest = -kInfinity;
    NIGHTJAR_UNROLL
    for (const float value : values) {
      const float light = Or(value, level);
      sum += light, highest = Max(highest, light);
    }
    return 0.125f * (sum - highest) - level;
  }

  NIGHTJAR_HD float SkyNear(int x, int y) const {
    const float below = image(x, Mirror(y - kSkyDistance, image.height));
    const float above = image(x, Mirror(y + kSkyDistance, image.height));
    return 0.5f * (Or(below, level) + Or(above, level)) - level;
  }

  NIGHTJAR_HD Size extent() const { return image.size(); }
  NIGHTJAR_HD bool Test(Around at) const {
    const float height = Height(at);
    return (height > threshold) & (height - SkyNear(at.x, at.y) > 0.5f * threshold);
  }

  NIGHTJAR_HD float SumAt(int x, int y) const {
    float values[9];
    Around::Inside(x, y, 1).Gather(image, values);
    float sum = 0;
    NIGHTJAR_UNROLL
    for (const float value : values) sum += Or(value, level);
    return sum;
  }

  NIGHTJAR_HD void Found(int x, int y) const {
    if (x < 3 || y < 3 || x >= image.width - 3 || y >= image.height - 3) return;
    const float own = SumAt(x, y);
    // The nearest pixels first: they rule out most of a star at once.
    for (int distance = 1; distance <= 2; ++distance) {
      bool beaten = false;
      NIGHTJAR_UNROLL
      for (int k = 0; k < 9; ++k) {
        const float other = SumAt(x + distance * (k % 3 - 1), y + distance * (k / 3 - 1));
        beaten |= k < 4 ? other >= own : other > own;
      }
      if (beaten) return;
    }
    const float height = Height(Around::Inside(x, y, 1)) - Max(SkyNear(x, y), 0.f);
    if (height > 0) peaks.Offer(x, y, image.size(), height);
  }
};

struct MeasuredStar {
  float x, y;
  float xx, xy, yy;    // px^2: the covariance of the Gaussian that fits best
  float core;          // the flux of that Gaussian
  float flux;          // in an aperture of three times the FWHM; 0 for no star
  float surroundings;  // the mean pixel just outside that aperture
  int peaks;           // in its cell
  bool saturated;
  bool struck;  // a pixel of its core was taken for a cosmic ray
};

// Adaptive moments (Bernstein and Jarvis 2002, AJ 123, 583): a Gaussian window follows the star's own
// centre and shape.
struct MeasureStars {
  static constexpr float kLeastVariance = 0.35f, kMostVariance = 200;  // px^2

  In<float> image;  // without sky
  In<Flags> flags;
  const CellPeak* peaks;
  int cells;
  MeasuredStar* stars;

  NIGHTJAR_HD static float ApertureRadius(const MeasuredStar& star) {
    return Clamp(3 * 2.355f * sqrtf(0.5f * (star.xx + star.yy)), 5.f, 32.f);
  }

  NIGHTJAR_HD int count() const { return cells; }
  template <class Team>
  NIGHTJAR_HD void operator()(int cell, Team team) const {
    const CellPeak peak = peaks[cell];
    MeasuredStar star{0, 0, 3, 0, 3, 0, 0, 0, peak.peaks, false, false};
    const int x = peak.x(image.width), y = peak.y(image.width);
    if (peak.key != 0 && Converge(x, y, star, team)) Weigh(x, y, star, team);
    star.x += static_cast<float>(x), star.y += static_cast<float>(y);
    if (team.rank() == 0) stars[cell] = star;
  }

  // A bad pixel gets its neighbours' mean, since a hole would push the centre away.
  NIGHTJAR_HD float Light(int x, int y) const {
    if (!image.Contains(x, y)) return 0;
    const float value = image(x, y);
    if (IsDefined(value)) return value;
    const Around at = Around::Mirrored(x, y, 1, image.size());
    const float across = image(at.left, y) + image(at.right, y),
                along = image(x, at.below) + image(x, at.above);
    return Or(0.25f * (Or(across, along) + Or(along, across)), 0.f);
  }

  // The star's position is relative to the peak pixel (x, y).
  template <class Team>
  NIGHTJAR_HD bool Converge(int x, int y, MeasuredStar& star, Team team) const {
    for (int round = 0; round < 16; ++round) {
      const float sigma = sqrtf(Max(star.xx, star.yy));
      const int reach = static_cast<int>(rintf(3.5f * sigma + Max(fabsf(star.x), fabsf(star.y))));
      const int step = 1 + reach / 14, half = DivideUp(reach, step), side = 2 * half + 1;
      const float norm = -0.5f / (star.xx * star.yy - star.xy * star.xy);
      float m[6] = {};
      for (int k = team.rank(); k < side * side; k += Team::kSize) {
        const int column = (k % side - half) * step, row = (k / side - half) * step;
        const float dx = static_cast<float>(column) - star.x, dy = static_cast<float>(row) - star.y;
        const float exponent = norm * (star.yy * dx * dx - 2 * star.xy * dx * dy + star.xx * dy * dy);
        if (exponent < -9) continue;
        const float w = Light(x + column, y + row) * expf(exponent);
        m[0] += w, m[1] += w * dx, m[2] += w * dy, m[3] += w * dx * dx, m[4] += w * dx * dy,
            m[5] += w * dy * dy;
      }
      NIGHTJAR_UNROLL
      for (float& moment : m) moment = team.Sum(moment);
      if (!(m[0] > 0)) return false;
      star.core = 2 * m[0] * static_cast<float>(step * step);
      const float dx = m[1] / m[0], dy = m[2] / m[0];
      const float xx = m[3] / m[0] - dx * dx, xy = m[4] / m[0] - dx * dy, yy = m[5] / m[0] - dy * dy;
      // A matched window halves the offset and the variance. These are Newton's steps towards that.
      const float next_xx = Max(Clamp(4 * xx - star.xx, 0.5f * star.xx, 2 * star.xx), kLeastVariance);
      const float next_yy = Max(Clamp(4 * yy - star.yy, 0.5f * star.yy, 2 * star.yy), kLeastVariance);
      const float most_xy = 0.97f * sqrtf(next_xx * next_yy);
      const bool settled = Max(fabsf(dx), fabsf(dy)) < 1e-3f * sigma &&
                           Max(fabsf(next_xx / star.xx - 1), fabsf(next_yy / star.yy - 1)) < 0.01f;
      star.x += Clamp(2 * dx, -sigma, sigma), star.y += Clamp(2 * dy, -sigma, sigma);
      star.xx = next_xx, star.yy = next_yy, star.xy = Clamp(4 * xy - star.xy, -most_xy, most_xy);
      if (Max(star.xx, star.yy) > kMostVariance || Max(fabsf(star.x), fabsf(star.y)) > 2 + 2 * sigma)
        return false;
      // Hot pixels and hits are thinner than any star.
      if (settled) return 0.5f * (xx + yy) - sqrtf(0.25f * Square(xx - yy) + xy * xy) > 0.09f;
    }
    return false;
  }

  template <class Team>
  NIGHTJAR_HD void Weigh(int x, int y, MeasuredStar& star, Team team) const {
    const float sigma = sqrtf(0.5f * (star.xx + star.yy)), radius = ApertureRadius(star);
    // A star that the frame's edge cuts has a false centre.
    const int margin = static_cast<int>(3 * sigma);
    if (!image.Contains(x - margin, y - margin) || !image.Contains(x + margin, y + margin)) return;
    const int half = static_cast<int>(1.1f * radius + 1.5f), side = 2 * half + 1;
    float flux = 0, saturated = 0, struck = 0, corners[4] = {}, outside = 0;
    for (int k = team.rank(); k < side * side; k += Team::kSize) {
      const int column = k % side - half, row = k / side - half;
      const float distance =
          sqrtf(Square(static_cast<float>(column) - star.x) + Square(static_cast<float>(row) - star.y));
      const float light = Light(x + column, y + row);
      flux += Clamp(radius + 0.5f - distance, 0.f, 1.f) * light;
      if (distance > radius + 0.5f) {
        const int own = (column > 0 ? 1 : 0) + (row > 0 ? 2 : 0);
        NIGHTJAR_UNROLL
        for (int corner = 0; corner < 4; ++corner) corners[corner] += corner == own ? light : 0.f;
        outside += 1;
      }
      if (distance < 2 * sigma && flags.Contains(x + column, y + row)) {
        saturated += (flags(x + column, y + row) & flag::kSaturated) != 0 ? 1.f : 0.f;
        struck += (flags(x + column, y + row) & flag::kCosmicRay) != 0 && distance < 1.5f ? 1.f : 0.f;
      }
    }
    star.flux = Max(team.Sum(flux), 0.f);
    // The middle two of the box's corners, since a neighbour may lie in one.
    NIGHTJAR_UNROLL
    for (float& corner : corners) corner = team.Sum(corner);
    const float middle = Max(Min(corners[0], corners[1]), Min(corners[2], corners[3])) +
                         Min(Max(corners[0], corners[1]), Max(corners[2], corners[3]));
    star.surroundings = 2 * middle / team.Sum(outside);
    star.saturated = team.Sum(saturated) > 0;
    star.struck = team.Sum(struck) > 0;
  }
};

// Gives the pixels that were taken for cosmic rays their own light again. `out` starts as `sky_free`.
struct PutBackHits {
  In<float> calibrated;  // with the sky and the hits
  In<float> sky_free;    // without either
  In<Flags> flags;
  Out<float> out;

  NIGHTJAR_HD Size extent() const { return flags.size(); }
  NIGHTJAR_HD bool Test(Around at) const { return (flags(at.x, at.y) & flag::kCosmicRay) != 0; }
  NIGHTJAR_HD void Found(int x, int y) const {
    float sky = 0, count = 0;
    for (int row = Max(y - 2, 0); row <= Min(y + 2, flags.height - 1); ++row) {
      for (int column = Max(x - 2, 0); column <= Min(x + 2, flags.width - 1); ++column) {
        const float here = calibrated(column, row) - sky_free(column, row);
        if (IsDefined(here) && (flags(column, row) & flag::kCosmicRay) == 0) sky += here, count += 1;
      }
    }
    if (count > 0) out(x, y) = calibrated(x, y) - sky / count;
  }
};

// Copies the square around each cell's peak into one column of squares. A pixel that is saturated becomes
// infinite, and one outside the image undefined.
struct CutStamps {
  static constexpr int kHalf = 7, kSide = 2 * kHalf + 1;

  In<float> image;
  In<Flags> flags;
  const CellPeak* peaks;
  Out<float> stamps;  // kSide wide

  NIGHTJAR_HD Size extent() const { return stamps.size(); }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const CellPeak peak = peaks[row / kSide];
    const int x = peak.x(image.width) + column - kHalf, y = peak.y(image.width) + row % kSide - kHalf;
    float value = kNan;
    if (peak.key != 0 && image.Contains(x, y))
      value = (flags(x, y) & flag::kSaturated) != 0 ? kInfinity : image(x, y);
    stamps(column, row) = value;
  }
};

using StarOperations = Operations<FindPeaks, MeasureStars, PutBackHits, CutStamps>;

}  // namespace nightjar
