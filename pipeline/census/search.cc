#include "pipeline/census/search.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "pipeline/backend/census_operation.h"
#include "pipeline/statistics/fitting.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::census {
namespace {

std::vector<double> Widened(const std::vector<double>& kernel, std::size_t step, double side) {
  std::vector<double> wider(kernel.size() + 2 * step);
  for (std::size_t k = 0; k < kernel.size(); ++k) {
    wider[k] += side * kernel[k];
    wider[k + step] += (1 - 2 * side) * kernel[k];
    wider[k + 2 * step] += side * kernel[k];
  }
  return wider;
}

double MiddleVarianceOf(const Psf& psf) {
  return psf.MomentsAt({psf.span.x / 2, psf.span.y / 2}).area();
}

}  // namespace

SourceSearch::SourceSearch(const SkyFree& image, const PsfFit& fit) : image_(image), fit_(fit) {
  std::vector<double> kernel = {1};
  double variance = MiddleVarianceOf(fit.psf);
  for (int step = 1; variance > 0; step *= 2) {
    const double whole = 2.0 * step * step;
    const bool last = variance < 0.38 * whole;  // a little short is better than another pass
    const double side = last ? std::min(variance / whole, 1 / 3.0) : 0.25;
    passes_.push_back({step, static_cast<float>(side)});
    kernel = Widened(kernel, step, side);
    variance = last ? 0 : variance - side * whole;
  }
  kernel_squares_ = std::pow(std::inner_product(kernel.begin(), kernel.end(), kernel.begin(), 0.0), 2);
  Look(image.light);
}

void SourceSearch::Look(const Plane<float>& light) {
  constexpr double kSurroundings = 5.5;  // sigmas
  Backend& backend = image_.backend;
  smooth_ = light, weight_ = image_.weight, contrast_ = {};
  for (const Pass& pass : passes_) {
    const auto smooth = backend.New<float>(light.size), weight = backend.New<float>(light.size);
    backend.Run(SmoothWeighted{smooth_, weight_, pass.step, pass.side, smooth, weight});
    smooth_ = smooth, weight_ = weight;
  }
  if (!whole_) whole_ = smooth_;
  contrast_ = backend.New<float>(light.size);
  const int distance = static_cast<int>(std::ceil(kSurroundings * std::sqrt(MiddleVarianceOf(fit_.psf))));
  backend.Run(
      MeasureContrast{smooth_, weight_, whole_, static_cast<float>(fit_.photons), distance, contrast_});
  MeasureNoise();
}

void SourceSearch::MeasureNoise() {
  constexpr double kCellInSigmas = 120, kChance = 0.93;  // by which a cell may lie above its neighbours
  const double sigma = std::sqrt(MiddleVarianceOf(fit_.psf));
  const Size grid = GridOf(image_.size(), static_cast<int>(kCellInSigmas * std::max(sigma, 1.0)));
  const Image<CellLevel> cells =
      StartMeasuringCells(image_.backend, contrast_, grid, static_cast<int>(2 * sigma) | 1).Get();
  float fullest = 0;
  for (const CellLevel& cell : cells.pixels()) fullest = std::max(fullest, cell.share);
  const auto spread_at = [&](int x, int y) -> double {
    const bool inside = x >= 0 && y >= 0 && x < grid.width && y < grid.height;
    return inside && cells(x, y).share > 0.2 * fullest && cells(x, y).spread > 0 ? cells(x, y).spread : NAN;
  };
  const double typical = MedianOf(cells, &CellLevel::spread);
  noise_ = Image<float>(grid.width, grid.height);
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) {
      std::vector<double> near(9);
      for (int k = 0; k < 9; ++k) near[k] = spread_at(x + k % 3 - 1, y + k / 3 - 1);
      const double spread = std::fmax(Median(near), kChance * spread_at(x, y));
      noise_(x, y) = static_cast<float>(spread > 0 ? spread : typical);
    }
  }
}

std::vector<SourcePeak> SourceSearch::Peaks(double threshold) const {
  constexpr double kLeastDoubt = 0.04, kMisfits = 2.5;
  Backend& backend = image_.backend;
  const float least_noise = std::ranges::min(noise_.pixels());
  if (!(least_noise > 0)) return {};
  const Size size = image_.size();
  const auto found = backend.Zeros<int>({1, 1});
  // Zeros, since no kernel writes the padding that is downloaded with them.
  const auto peaks = backend.Zeros<SourcePeak>({DivideUp(size.width, FindSources::kPixelsForEach),
                                                DivideUp(size.height, FindSources::kPixelsForEach)});
  const auto noise = backend.Table(noise_.pixels().data(), {noise_.width, noise_.height});
  backend.Run(FindSources{
      smooth_, weight_, whole_, contrast_, image_.flags, noise, least_noise, static_cast<float>(fit_.photons),
      static_cast<float>(threshold), static_cast<float>(std::max(kLeastDoubt, kMisfits * fit_.psf.misfit)),
      static_cast<float>(fit_.psf.fwhm), smooth_.data() == whole_.data(), found.data(), peaks.data()});
  const int count = backend.Download(found).Get()(0, 0);
  if (count == 0) return {};
  const Image<SourcePeak> listed = backend.Download(Plane<SourcePeak>{peaks.storage, {count, 1}}).Get();
  std::vector<SourcePeak> sorted(listed.pixels().begin(), listed.pixels().end());
  std::ranges::sort(sorted, [](const SourcePeak& a, const SourcePeak& b) {
    return a.height != b.height ? a.height > b.height
                                : std::tie(a.y, a.x, a.wide) < std::tie(b.y, b.x, b.wide);
  });
  return sorted;
}

double SourceSearch::NoiseAt(Point place) const {
  const auto cell = [](double along, int pixels, int cells) {
    return std::clamp(static_cast<int>(along * cells / pixels), 0, cells - 1);
  };
  const double spread = noise_(cell(place.x, image_.size().width, noise_.width),
                               cell(place.y, image_.size().height, noise_.height));
  return spread * spread / (kernel_squares_ * (1 + MeasureContrast::kAddedVariance));
}

double SourceSearch::FluxOf(const SourcePeak& peak) const {
  constexpr double kWings = 1.12;
  return kWings * 4 * std::numbers::pi * MiddleVarianceOf(fit_.psf) * peak.height;
}

}  // namespace nightjar::census
