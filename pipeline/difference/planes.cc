#include "pipeline/difference/planes.h"

#include <algorithm>

#include "pipeline/backend/difference_operation.h"
#include "pipeline/sky/mesh.h"
#include "pipeline/statistics/binning.h"
#include "pipeline/statistics/levels.h"

namespace nightjar::difference {

Size PaddedSize(Size image, int radius) {
  return {DivideUp(image.width, kTile) * kTile + 2 * radius,
          DivideUp(image.height, kTile) * kTile + 2 * radius};
}

Plane<float> Correlated(Backend& backend, In<float> image, In<float> kernels, int radius) {
  const auto padded = backend.New<float>(PaddedSize(image.size(), radius));
  auto out = backend.New<float>(image.size());
  backend.Run(Pad{image, radius, padded});
  backend.Run(Correlate{padded, kernels, radius, out});
  return out;
}

Plane<float> Correlated(Backend& backend, In<float> image, const Image<float>& kernel) {
  const Plane<float> taps = backend.Table(kernel.pixels().data(), {kernel.width * kernel.height, 1});
  return Correlated(backend, image, taps, kernel.width / 2);
}

Plane<float> Duplicate(Backend& backend, In<float> image) {
  auto copy = backend.New<float>(image.size());
  backend.Run(Paste<float>{image, 0, 0, copy});
  return copy;
}

Image<Node> NodesOf(Size image, const std::function<Point(Point)>& map) {
  const Size grid = NodeGrid::SizeFor(image);
  Image<Node> nodes(grid.width, grid.height);
  for (int j = 0; j < grid.height; ++j) {
    for (int i = 0; i < grid.width; ++i) {
      const Point at = map({(i - 1.0) * NodeGrid::kStep, (j - 1.0) * NodeGrid::kStep});
      nodes(i, j) = {static_cast<float>(at.x), static_cast<float>(at.y)};
    }
  }
  return nodes;
}

void RemoveSky(Backend& backend, const Plane<float>& image) {
  const int cell = std::max(32, std::max(image.size.width, image.size.height) / 16);
  const Image<CellLevel> cells =
      StartMeasuringCells(backend, image, GridOf(image.size, cell), cell / 32 | 1).Get();
  std::vector<double> levels(cells.size());
  std::ranges::transform(cells.pixels(), levels.begin(), &CellLevel::mean);
  const Image<float> mesh(cells.width, cells.height);
  std::ranges::copy(FitTrend(levels, cells.width, cells.height).model, mesh.pixels().begin());
  SubtractMeshFrom(backend, mesh, image);
}

Pending<CellLevel> StartMeasuringVariance(Backend& backend, In<float> variance) {
  return StartMeasuringCells(backend, variance, GridOf(variance.size(), std::max(48, variance.width / 16)),
                             8);
}

SkyNoise MeasureSkyNoise(Backend& backend, const FramePlanes& planes, int bin) {
  const Size size = planes.science.size;
  const Plane<float> means = RunBin(backend, {.values = planes.science, .scale = 1}, size,
                                    {0, 0, size.width, size.height}, bin),
                     rough = backend.New<float>(means.size);
  Pending<CellLevel> stated =
      planes.variance ? StartMeasuringVariance(backend, planes.variance) : Pending<CellLevel>();
  double noise = INFINITY;
  for (int round = 0; round < 2; ++round) {
    backend.Run(Roughen{means, static_cast<float>(3.5 * noise), rough});
    const Size grid = GridOf(rough.size, std::max(24, rough.size.width / 16));
    noise = std::fmin(noise, MedianOf(StartMeasuringCells(backend, rough, grid).Get(), &CellLevel::spread));
  }
  const double variance = std::isinf(noise) ? NAN : std::pow(bin * noise, 2);
  if (!stated.started()) return {variance, NAN};
  return {variance, variance / MedianOf(stated.Get(), &CellLevel::mean), stated.Get()};
}

double Interpolate(Patch<float> patch, Point offset) {
  const int left = static_cast<int>(std::floor(offset.x)) - 2,
            bottom = static_cast<int>(std::floor(offset.y)) - 2;
  double sum = 0;
  for (int y = bottom; y < bottom + 6; ++y) {
    double row = 0;
    for (int x = left; x < left + 6; ++x) row += CubicWeight(static_cast<float>(x - offset.x)) * patch(x, y);
    sum += CubicWeight(static_cast<float>(y - offset.y)) * row;
  }
  return sum;
}

Corner TopOf(Patch<float> patch, int reach) {
  const float sign = patch(0, 0) > 0 ? 1 : -1;
  Corner top{0, 0};
  for (int round = 0; round < reach; ++round) {
    const Corner from = top;
    for (int k = 0; k < 9; ++k) {
      const Corner next{from.x + k % 3 - 1, from.y + k / 3 - 1};
      if (sign * patch(next.x, next.y) > sign * patch(top.x, top.y)) top = next;
    }
  }
  return top;
}

Corner NearestPixel(Point place) {
  constexpr double kFar = 1e6;
  const auto nearest = [](double at) {
    return static_cast<int>(std::lround(std::abs(at) < kFar ? at : -kFar));
  };
  return {nearest(place.x), nearest(place.y)};
}

std::vector<Point> PlacesOf(std::span<const PointSource> stars) {
  std::vector<Point> places;
  for (const PointSource& star : stars) places.push_back({star.x, star.y});
  return places;
}

Plane<Corner> CornersAround(Backend& backend, std::span<const Point> places, int half) {
  std::vector<Corner> corners;
  for (const Point place : places) {
    const Corner middle = NearestPixel(place);
    corners.push_back({middle.x - half, middle.y - half});
  }
  return backend.Table(corners.data(), {static_cast<int>(corners.size()), 1});
}

Cutter::Cutter(Backend& backend, std::span<const Point> places, int half)
    : backend_(&backend),
      corners_(CornersAround(backend, places, half)),
      size_{2 * half + 1, (2 * half + 1) * static_cast<int>(places.size())} {}

Patches<float> Cutter::Cut(const Plane<float>& image) const {
  const auto squares = backend_->New<float>(size_);
  backend_->Run(CutSquares<float>{image, corners_.data(), kNan, squares});
  return Patches(backend_->Download(squares));
}

Patches<Flags> Cutter::Cut(const Plane<Flags>& flags) const {
  const auto squares = backend_->New<Flags>(size_);
  backend_->Run(CutSquares<Flags>{flags, corners_.data(), flag::kNoData, squares});
  return Patches(backend_->Download(squares));
}

Image<float> CopyOf(Patch<float> patch) {
  const int side = 2 * patch.half + 1;
  Image<float> image(side, side);
  std::copy_n(patch.middle - image.size() / 2, image.size(), image.pixels().begin());
  return image;
}

}  // namespace nightjar::difference
