#include "pipeline/census/crowd.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <numeric>

#include "pipeline/backend/census_operation.h"
#include "pipeline/sources/shape.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::census {
namespace {

constexpr double kNeighbourSigmas = 7;

template <class T>
Plane<T> RowOf(Backend& backend, std::span<const T> values) {
  return backend.Table(values.data(), {static_cast<int>(values.size()), 1});
}

// What a neighbour adds to the variance of a flux, as a share of it, for two Gaussians `distance` sigmas
// apart. When both may move, the sums and the differences of their fluxes and shifts are fitted apart.
double VarianceFromNeighbour(double distance, bool moving) {
  const double u = std::max(distance * distance / 4, 0.05), overlap = std::exp(-u);
  if (!moving) return 1 / (1 - overlap * overlap) - 1;
  const double shifts = (1 - 2 * u) * overlap, cross = 2 * u * overlap * overlap;
  return 0.5 * (1 - shifts) / ((1 + overlap) * (1 - shifts) - cross) +
         0.5 * (1 + shifts) / ((1 - overlap) * (1 + shifts) - cross) - 1;
}

}  // namespace

Crowd::Crowd(const SkyFree& image, PsfFit& fit, const SourceSearch& search)
    : image_(image), fit_(fit), search_(search), profile_(RowOf<float>(image.backend, fit.psf.profile)) {}

SourceFit Crowd::SourceAt(Point place, double flux, bool held) const {
  constexpr float kFittedSigmas = 3.3f, kLeashSigmas = 2.5f;
  SourceFit source{.light = PointLightOf(place, flux, fit_.psf.MomentsAt(place))};
  source.home_x = source.light.x, source.home_y = source.light.y;
  source.leash = held ? 0 : kLeashSigmas * source.light.sigma;
  source.noise = static_cast<float>(search_.NoiseAt(place));
  source.light.reach = source.reach =
      std::max(static_cast<int>(std::lround(kFittedSigmas * source.light.sigma)), 3);
  return source;
}

void Crowd::Unsettle(const SourceFit& changed) {
  places_.ForEachNear({changed.light.x, changed.light.y}, RadialLight::kSigmas * changed.light.sigma,
                      [&](std::size_t k, double) { fits_[k].settled = false; });
}

void Crowd::Add(const SourceFit& source) {
  Unsettle(source);
  fits_.push_back(source);
}

void Crowd::Drop(std::size_t index) {
  Unsettle(fits_[index]);
  fits_[index].dropped = true, fits_[index].light.flux = 0;
}

SourcePixels Crowd::Pixels() const {
  return {image_.light, image_.fittable, image_.weight, static_cast<float>(fit_.photons)};
}

void Crowd::IndexPlaces() {
  places_ = PointGrid({0, 0, image_.size().width, image_.size().height}, fits_.size());
  for (std::size_t k = 0; k < fits_.size(); ++k) places_.Add(PlaceOf(k), k);
}

// RedrawSources' `starts` and `members`.
std::pair<Plane<int>, Plane<int>> Crowd::ListByTiles() const {
  constexpr int kWidth = RedrawSources::kTileWidth, kHeight = RedrawSources::kTileHeight;
  const Size size = image_.size();
  const int columns = DivideUp(size.width, kWidth);
  const auto for_each_tile = [&](const SourceFit& source, auto visit) {
    const int reach = static_cast<int>(RadialLight::kSigmas * source.light.sigma + source.leash) + 2;
    const Rect box =
        Intersection(BoxAround(source.home_x, source.home_y, reach), {0, 0, size.width, size.height});
    for (int row = box.y / kHeight; !box.empty() && row * kHeight < box.top(); ++row) {
      for (int column = box.x / kWidth; column * kWidth < box.right(); ++column)
        visit(row * columns + column);
    }
  };
  std::vector<int> starts(static_cast<std::size_t>(columns) * DivideUp(size.height, kHeight) + 1);
  for (const SourceFit& source : fits_) for_each_tile(source, [&](int tile) { ++starts[tile]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> members(starts.back() + 1);
  for (int k = 0; k < std::ssize(fits_); ++k)
    for_each_tile(fits_[k], [&](int tile) { members[--starts[tile]] = k; });
  return {RowOf<int>(image_.backend, starts), RowOf<int>(image_.backend, members)};
}

void Crowd::WidenSaturated() {
  const Image<SourceMeasures> cores = StartMeasuring(fits_, false, {}).Get();
  for (std::size_t k = 0; k < cores.size(); ++k) {
    if (!cores.pixels()[k].saturated) continue;
    const float sigmas = cores.pixels()[k].covered > 0.01 ? 5 : 9;
    fits_[k].light.reach = fits_[k].reach = static_cast<int>(sigmas * fits_[k].light.sigma) + 1;
  }
}

void Crowd::Fit(int rounds) {
  constexpr int kRoundsOnOneSky = 8;
  if (fits_.empty()) return;
  if (fits_.size() > drawn_.size()) IndexPlaces();
  drawn_.resize(fits_.size());
  // Each source writes only its own noise and crowding. A GPU would otherwise wait for this.
  tbb::parallel_for(std::size_t{0}, fits_.size(), [&](std::size_t k) {
    SourceFit& source = fits_[k];
    const auto noise = static_cast<float>(search_.NoiseAt(PlaceOf(k)));
    source.flux_variance *= noise / source.noise, source.position_variance *= noise / source.noise;
    source.noise = noise, source.crowding = 0;
    places_.ForEachNear(
        PlaceOf(k), kNeighbourSigmas * source.light.sigma, [&](std::size_t other, double distance) {
          if (other != k && !fits_[other].dropped)
            source.crowding += std::exp(-Square(static_cast<float>(distance) / (3 * source.light.sigma)));
        });
  });
  Backend& backend = image_.backend;
  const auto [starts, members] = ListByTiles();
  Plane<SourceFit> before = RowOf<SourceFit>(backend, drawn_), after = RowOf<SourceFit>(backend, fits_);
  const RadialLight profile{profile_.data()};
  for (int round = 0;; ++round) {
    backend.Run(
        RedrawSources{profile, before.data(), after.data(), starts.data(), members.data(), image_.fittable});
    if (round == rounds) break;
    std::swap(before, after);
    backend.Run(StepSources{Pixels(), profile, before.data(), after.data(), after.size.width,
                            round % kRoundsOnOneSky == 0});
  }
  const Image<SourceFit> fitted = backend.Download(after).Get();
  fits_.assign(fitted.pixels().begin(), fitted.pixels().end());
  drawn_ = fits_;
  IndexPlaces();
}

// Gives the factor by which the fluxes grow.
double Crowd::ImprovePsf() {
  std::vector<PointLight> stars;
  std::vector<double> ratios;
  for (const MeasuredStar& star : fit_.stars) {
    places_.ForEachNear({star.x, star.y}, 0.25 * fit_.psf.fwhm, [&](std::size_t k, double) {
      if (drawn_[k].light.flux > 0.5 * star.core)
        stars.push_back(drawn_[k].light), ratios.push_back(stars.back().flux / NetFluxOf(star));
    });
  }
  if (stars.empty()) return 1;
  const auto factor = static_cast<float>(RefinePsf(image_, stars, fit_));
  fit_.psf.whole_over_listed = factor * Median(ratios);
  profile_ = RowOf<float>(image_.backend, fit_.psf.profile);
  for (SourceFit& source : fits_) source.light.flux *= factor, source.settled = false;
  image_.backend.Run(KeepFittable{image_.light, image_.weight, image_.flags, image_.fittable});
  for (SourceFit& source : drawn_) source.light.flux = 0;
  return factor;
}

void Crowd::RefitWithBetterPsf(int rounds) {
  constexpr double kSmallChange = 0.015;
  for (int pass = 0; pass < 3; ++pass) {
    const double factor = ImprovePsf();
    Fit(rounds);
    if (std::abs(factor - 1) < kSmallChange) break;
  }
}

double Crowd::BlendingOf(std::size_t index) const {
  const SourceFit& source = fits_[index];
  if (!source.crowded()) return 1;
  const double sigma = 1 / std::sqrt(source.light.density);
  double factor = 1;
  places_.ForEachNear(PlaceOf(index), kNeighbourSigmas * sigma, [&](std::size_t other, double distance) {
    if (other != index && !fits_[other].dropped)
      factor += VarianceFromNeighbour(distance / sigma, source.leash > 0);
  });
  return factor;
}

Pending<SourceMeasures> Crowd::StartMeasuring(std::span<const SourceFit> sources, bool shapes,
                                              std::span<const double> apertures) const {
  if (sources.empty()) return {};
  Backend& backend = image_.backend;
  const Plane<SourceFit> fits = RowOf(backend, sources);
  const auto measures = backend.Zeros<SourceMeasures>(fits.size);  // for their padding
  MeasureSources op{Pixels(),
                    image_.flags,
                    {profile_.data()},
                    fits.data(),
                    fits.size.width,
                    shapes,
                    static_cast<int>(apertures.size()),
                    {},
                    measures.data()};
  for (int k = 0; k < SourceMeasures::kApertures && op.apertures > 0; ++k)
    op.radii[k] = static_cast<float>(apertures[std::min(k, op.apertures - 1)]);
  backend.Run(op);
  return backend.Download(measures);
}

}  // namespace nightjar::census
