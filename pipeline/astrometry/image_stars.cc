#include "pipeline/astrometry/image_stars.h"

#include <algorithm>

#include "pipeline/frame/pixels.h"
#include "pipeline/sky/mesh.h"
#include "pipeline/sources/sharp_stars.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::astrometry {
namespace {

// Some programs store unsigned pixels as signed ones, which turns the cores of bright stars into pits.
Image<float> UnwrappedPlane(const RawImage& image, int plane) {
  const Image<float> values = ToFloat(image, plane);
  if (image.type != PixelType::kInt16 || image.bzero != 0 || image.bscale != 1) return values;
  const auto share = [&](float low, float high) {
    return static_cast<double>(
               std::ranges::count_if(values.pixels(), [&](float v) { return v > low && v < high; })) /
           static_cast<double>(values.size());
  };
  if (share(-32768, -16384) == 0 || share(-32769, 0) > 0.02) return values;
  for (float& value : values.pixels()) value += value < 0 ? 65536 : 0;
  return values;
}

// `cell` is the width of the sky's cells, in pixels.
StarList FindStarsOverMesh(Backend& backend, const Plane<float>& image, In<Flags> flags, double shot_variance,
                           int cell) {
  const Image<CellLevel> cells =
      StartMeasuringCells(backend, image, GridOf(image.size, cell), cell / 16 | 1).Get();
  const Level level = LevelOf(cells);
  if (!(level.spread > 0)) return {};
  const auto sky_free = backend.New<float>(image.size);
  backend.Run(Paste<float>{image, 0, 0, sky_free});
  SubtractMeshFrom(backend, FitMesh(cells, false), sky_free);
  // The spread, since resampled or demosaiced pixels differ less from their neighbours than from the sky.
  return FindStarsToSolve(backend, sky_free, flags, level.spread, shot_variance);
}

StarList FindStarsInNebula(Backend& backend, const Plane<float>& image, In<Flags> flags,
                           double shot_variance) {
  const int cell = std::max(10, std::max(image.size.width, image.size.height) / 256);
  StarList list = FindStarsOverMesh(backend, image, flags, shot_variance, cell);
  std::vector<double> variances;
  double highest = 0;
  for (const Star& star : list.stars)
    variances.push_back(star.variance), highest = std::max(highest, star.height);
  // A saturated star is as wide as a knot, but higher.
  const double widest = 2 * Quantile(variances, 0.2);
  std::erase_if(list.stars,
                [&](const Star& star) { return star.variance > widest && star.height < 0.5 * highest; });
  return list;
}

}  // namespace

Image<float> MeanOfPlanes(const RawImage& image) {
  const Image<float> mean = UnwrappedPlane(image, 0);
  for (int plane = 1; plane < image.planes; ++plane) {
    const Image<float> next = UnwrappedPlane(image, plane);
    for (std::size_t k = 0; k < mean.size(); ++k)
      mean.pixels()[k] += (next.pixels()[k] - mean.pixels()[k]) / static_cast<float>(plane + 1);
  }
  return mean;
}

Image<float> WithoutBayerPattern(const Image<float>& mosaic) {
  const Image<float> smooth(mosaic.width, mosaic.height);
  for (int y = 0; y < mosaic.height; ++y) {
    for (int x = 0; x < mosaic.width; ++x) {
      const int left = Mirror(x - 1, mosaic.width), right = Mirror(x + 1, mosaic.width);
      const auto along = [&](int row) { return mosaic(left, row) + 2 * mosaic(x, row) + mosaic(right, row); };
      smooth(x, y) =
          (along(Mirror(y - 1, mosaic.height)) + 2 * along(y) + along(Mirror(y + 1, mosaic.height))) / 16;
    }
  }
  return smooth;
}

StarList FindStarsOverSky(Backend& backend, const Plane<float>& image, In<Flags> flags,
                          double shot_variance) {
  const int cell = std::max(48, std::max(image.size.width, image.size.height) / 32);
  return FindStarsOverMesh(backend, image, flags, shot_variance, cell);
}

StarList FindStarsToSolve(Backend& backend, In<float> image, In<Flags> flags, double noise,
                          double shot_variance) {
  constexpr double kSigmas = 6, kSharpFwhm = 1.8;  // a fainter star's centroid is of no use
  const double threshold = kSigmas * noise;
  StarList stars = FindManyStars(backend, image, flags, nullptr, noise, shot_variance, threshold);
  if (stars.stars.size() >= 8 && stars.fwhm > kSharpFwhm) return stars;
  const Plane<Flags> none = flags.size().area() > 0 ? Plane<Flags>() : backend.Zeros<Flags>(image.size());
  if (const auto sharp = FindSharpStars(backend, image, none ? In<Flags>(none) : flags, threshold)) {
    StarList others = MakeStarList(*sharp, nullptr, noise, shot_variance, threshold);
    if (others.stars.size() > stars.stars.size()) return others;
  }
  return stars;
}

absl::StatusOr<Solution> SolveEvenInNebula(const StarCatalog& catalog, Field field, const Hint& hint,
                                           const SolveOptions& options, const FieldImage& image) {
  absl::StatusOr<Solution> first = Solve(catalog, field, hint, options);
  if (first.ok()) return first;
  field.stars = FindStarsInNebula(image.backend, image.pixels, image.flags, image.shot_variance);
  const absl::StatusOr<Solution> second = Solve(catalog, field, hint, options);
  return second.ok() ? second : first;
}

}  // namespace nightjar::astrometry
