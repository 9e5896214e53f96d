#include "pipeline/photometry/detection.h"

#include <algorithm>

#include "pipeline/photometry/star.h"

namespace nightjar::photometry {
namespace {

// Apertures that do not overlap, on a square grid whose cell (0, 0) is the source.
struct Grid {
  int spacing;  // pixels
  int reach;    // cells from the centre to an edge

  explicit Grid(double fwhm) {
    // 55 x 55 apertures give the noise to 1.5%.
    constexpr int kBestReach = 27, kLeastReach = 6, kMostPixels = 512;
    spacing = static_cast<int>(std::ceil(2 * DetectionRadius(fwhm) + 1));
    reach = std::clamp(kMostPixels / spacing, kLeastReach, kBestReach);
  }

  template <class Function>
  Cutout Map(Function function) const {
    const int side = 2 * reach + 1;
    Cutout cells{{-reach, -reach, side, side}, Image<float>(side, side)};
    for (int j = 0; j < side; ++j) {
      for (int i = 0; i < side; ++i) cells.pixels(i, j) = static_cast<float>(function(i - reach, j - reach));
    }
    return cells;
  }
};

// The median of the cells two or three steps away.
double LocalSky(const Cutout& cells, int i, int j, std::vector<float>& scratch) {
  constexpr std::size_t kLeastCells = 12;
  scratch.clear();
  for (int dj = -3; dj <= 3; ++dj) {
    for (int di = -3; di <= 3; ++di) {
      const float value = cells.At(i + di, j + dj);
      if ((std::abs(di) > 1 || std::abs(dj) > 1) && std::isfinite(value)) scratch.push_back(value);
    }
  }
  return scratch.size() >= kLeastCells ? MedianOf(scratch) : NAN;
}

struct Scatter {
  double rms = NAN;
  int count = 0;
};

// Leaves out the source, every cell that holds a star, and the cells beside them, which hold their wings.
Scatter EmptyScatter(const Cutout& cells) {
  constexpr double kStarSigmas = 3.5;
  constexpr double kKeptShare = 0.9969;  // of a Gaussian's RMS, when it is cut at kStarSigmas
  constexpr int kLeastCells = 20;
  const int reach = -cells.region.x;
  Scatter scatter{RingBackground(cells, {}, 2, 2 * reach).scatter};
  for (int pass = 0; pass < 2; ++pass) {
    const double limit = kStarSigmas * scatter.rms;
    const auto empty = [&](int i, int j) {
      for (int k = 0; k < 9; ++k) {
        if (cells.At(i + k % 3 - 1, j + k / 3 - 1) > limit) return false;
      }
      return std::abs(cells.At(i, j)) <= limit && (std::abs(i) > 1 || std::abs(j) > 1);
    };
    double squares = 0;
    int count = 0;
    for (int j = -reach; j <= reach; ++j) {
      for (int i = -reach; i <= reach; ++i) {
        if (empty(i, j)) squares += std::pow(cells.At(i, j), 2), ++count;
      }
    }
    if (count < kLeastCells) return {};
    scatter = {std::sqrt(squares / count) / kKeptShare, count};
  }
  return scatter;
}

// The variance in the aperture over that of the sky around it, whatever the depth of each pixel.
double PhotonExcess(const Cutout& weight, const Cutout& variance, const Aperture& aperture, Point centre,
                    double fwhm) {
  if (variance.pixels.empty()) return 1;
  const Rect square = SquareAround(centre, kSkyOuterRadius * fwhm);
  const Cutout product{square, Image<float>(square.width, square.height)};
  for (int y = square.y; y < square.top(); ++y) {
    for (int x = square.x; x < square.right(); ++x) {
      product.pixels(x - square.x, y - square.y) =
          variance.At(x, y) * (weight.pixels.empty() ? 1 : weight.At(x, y));
    }
  }
  const double sky = RingBackground(product, centre, kSkyInnerRadius * fwhm, kSkyOuterRadius * fwhm).level;
  const double excess = aperture.Mean(product) / sky;
  return std::isfinite(excess) ? std::max(1.0, excess) : 1;
}

}  // namespace

double DetectionRadius(double fwhm) {
  return std::max(1.5, 0.75 * fwhm);
}

Rect DetectionRegion(Point centre, double fwhm) {
  const Grid grid(fwhm);
  return SquareAround(centre, (grid.reach + 1) * grid.spacing);
}

Detection Detect(const StackCutout& stack, Point centre, double fwhm) {
  const Cutout &science = stack.science, &weight = stack.weight;
  // Much shallower sky, at the edge of a dither, has other faults than the source's surroundings.
  constexpr double kLeastDepth = 0.3;
  const Grid grid(fwhm);
  const double radius = DetectionRadius(fwhm);
  const Aperture aperture(centre, radius);
  const Cutout sums =
      grid.Map([&](int i, int j) { return aperture.Sum(science, i * grid.spacing, j * grid.spacing); });

  const auto depth = [&](int i, int j) {
    return weight.pixels.empty() ? 1 : aperture.Mean(weight, i * grid.spacing, j * grid.spacing);
  };
  const double source_depth = depth(0, 0);
  std::vector<float> scratch;
  const Cutout fluxes = grid.Map([&](int i, int j) -> double {
    if (std::isnan(sums.At(i, j))) return NAN;
    const double relative_depth = depth(i, j) / source_depth;
    if (!(relative_depth >= kLeastDepth)) return NAN;
    return (sums.At(i, j) - LocalSky(sums, i, j, scratch)) * std::sqrt(relative_depth);
  });

  const Scatter scatter = EmptyScatter(fluxes);
  if (std::isnan(fluxes.At(0, 0)) || !(scatter.rms > 0)) return {.centre = centre};
  return {.centre = centre,
          .depth = source_depth,
          .radius = radius,
          .flux = fluxes.At(0, 0),
          .sky_noise = scatter.rms,
          .noise = scatter.rms * std::sqrt(PhotonExcess(weight, stack.variance, aperture, centre, fwhm)),
          .noise_error = 1 / std::sqrt(2.0 * scatter.count)};
}

Detection DetectNear(const StackCutout& stack, Point guess, double reach, double fwhm, double least_snr) {
  if (const std::optional<Point> centre = FindSource(stack.science, guess, reach, fwhm)) {
    if (const Detection centred = Detect(stack, *centre, fwhm); centred.snr() >= least_snr) return centred;
  }
  return Detect(stack, guess, fwhm);
}

}  // namespace nightjar::photometry
