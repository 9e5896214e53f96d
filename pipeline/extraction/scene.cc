#include "pipeline/extraction/scene.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/backend/spectrum_operation.h"
#include "pipeline/backend/table.h"

namespace nightjar::extraction {
namespace {

// In FWHM: where the wings of a usual profile sink into the noise. Wings that are subtracted may be brighter.
float MaskFor(double contrast, bool is_subtracted) {
  const double excess = std::cbrt(std::max(contrast, 0.) / (is_subtracted ? 1 : 0.1)) - 1;
  return static_cast<float>(std::clamp(std::sqrt(std::max(excess, 0.)), 1.3, 4.5));
}

Source SourceFor(const Object& object, int number, const View& view, float sign) {
  Source source{.slit = object.slit, .object = number, .place = object.place, .fwhm = object.fwhm};
  source.place.terms[0] += static_cast<float>(view.shift);
  source.place.terms[1] += static_cast<float>(view.lean);
  for (float& term : source.fwhm.terms) term *= static_cast<float>(view.widening);
  source.gain = object.spectrum.empty() ? 0 : sign * static_cast<float>(view.gain);
  source.mask = MaskFor(object.contrast, source.gain != 0);
  if (object.pinned) source.box_offset = static_cast<float>(object.placed) - object.place(0);
  return source;
}

// The rows of cells, within its slit, that a source's profile can reach.
SourceRange RowsReached(const SlitGrid& grid, const Source& source) {
  const SlitRows& slit = grid.rows(source.slit);
  float low = kInfinity, high = -kInfinity;
  for (int step = 0; step <= 8; ++step) {
    const int bin = step * (grid.bins() - 1) / 8;
    const float row = slit.RowAt(bin, source.place(slit.Unit(bin)));
    const float reach = kProfileReach * std::max(source.fwhm(slit.Unit(bin)), 0.8f) + 2;
    low = std::min(low, row - reach), high = std::max(high, row + reach + 1);
  }
  const auto within = [&](float row) {
    return static_cast<int>(Clamp<float>(row, slit.first, slit.first + slit.count));
  };
  return {within(low), within(high)};
}

// Shrinks the masks of one slit until a third of it is left for the sky.
void LeaveSomeSky(const SlitGrid& grid, std::span<Source> sources) {
  const double low = grid.low(sources[0].slit), high = grid.high(sources[0].slit);
  std::vector<char> masked(static_cast<std::size_t>(std::max(high - low, 0.)) + 1);
  const auto index = [&](double place) {
    return static_cast<std::ptrdiff_t>(std::clamp<double>(std::ceil(place - low), 0, masked.size()));
  };
  for (int round = 0; round < 30; ++round) {
    std::ranges::fill(masked, 0);
    for (const Source& source : sources) {
      const double reach = source.mask * std::abs(source.fwhm(0));
      std::fill(masked.begin() + index(source.place(0) - reach),
                masked.begin() + index(source.place(0) + reach), 1);
    }
    if (3 * std::ranges::count(masked, 0) >= std::ssize(masked)) return;
    for (Source& source : sources) source.mask *= 0.9f;
  }
}

// Among the sources from `first` to `end`, which share a slit.
void LinkNeighbours(const SlitGrid& grid, std::vector<Source>& sources, int first, int end) {
  std::vector<SourceRange> rows;
  for (int k = first; k < end; ++k) rows.push_back(RowsReached(grid, sources[k]));
  for (int k = first; k < end; ++k) {
    Source& source = sources[k];
    source.first = k, source.end = k + 1;
    std::vector<std::pair<float, int>> close;
    for (int other = first; other < end; ++other) {
      const SourceRange &ours = rows[k - first], &theirs = rows[other - first];
      if (other == k || theirs.first >= ours.end || theirs.end <= ours.first) continue;
      source.first = std::min(source.first, other), source.end = std::max(source.end, other + 1);
      const float apart =
          std::abs(sources[other].place(0) - source.place(0)) / (sources[other].fwhm(0) + source.fwhm(0));
      if (apart < kBlendReach) close.emplace_back(apart, other);
    }
    std::ranges::sort(close);
    for (int n = 0; n < std::min<int>(2, std::ssize(close)); ++n) source.rivals[n] = close[n].second;
  }
}

}  // namespace

Scene::Scene(const SlitGrid& grid, std::span<const Object> objects, std::span<const View> views,
             std::span<const View> negatives)
    : grid_(&grid), source_of_object_(objects.size()) {
  std::vector<Source> unsorted;
  for (int k = 0; k < std::ssize(objects); ++k) {
    unsorted.push_back(SourceFor(objects[k], k, views[k], 1));
    unsorted.back().box = static_cast<float>(objects[k].BoxWidth() / 2);
  }
  for (int k = 0; k < std::ssize(negatives); ++k)
    unsorted.push_back(SourceFor(objects[k], k, negatives[k], -1));
  std::vector<int> order(unsorted.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int k) { return std::pair(unsorted[k].slit, unsorted[k].place(0)); });
  for (const int k : order) {
    if (k < std::ssize(objects)) source_of_object_[k] = static_cast<int>(sources_.size());
    sources_.push_back(unsorted[k]);
    has_light_ |= unsorted[k].gain != 0;
  }
  for (int first = 0, end = 0; first < std::ssize(sources_); first = end) {
    while (end < std::ssize(sources_) && sources_[end].slit == sources_[first].slit) ++end;
    LeaveSomeSky(grid, std::span(sources_).subspan(first, end - first));
    LinkNeighbours(grid, sources_, first, end);
  }
  if (!objects.empty()) Upload(objects);
}

void Scene::Upload(std::span<const Object> objects) {
  Backend& backend = grid_->backend();
  const int count = static_cast<int>(objects.size()), bins = grid_->bins();
  std::vector<float> profiles, spectra(has_light_ ? objects.size() * bins : 0);
  for (int k = 0; k < count; ++k) {
    profiles.insert(profiles.end(), objects[k].profile.table.begin(), objects[k].profile.table.end());
    if (has_light_) std::ranges::copy(objects[k].spectrum, spectra.begin() + std::ptrdiff_t{k} * bins);
  }
  profiles_ = backend.Table(profiles.data(), {kProfileSize, count});
  device_sources_ = TableOf(backend, sources_);
  device_source_of_object_ = TableOf(backend, source_of_object_);
  spots_ = backend.New<Spot>({bins, static_cast<int>(sources_.size())});
  const Plane<float> device_spectra =
      has_light_ ? backend.Table(spectra.data(), {bins, count}) : Plane<float>{};
  backend.Run(PlaceSpots{grid_->view(), device_sources_.data(), device_spectra, spots_});
}

SceneView Scene::view() const {
  return {device_sources_.data(), spots_.data(), profiles_, grid_->bins()};
}

Light Scene::Draw(const Plane<float>& across) const {
  std::vector<SourceRange> ranges(grid_->view().rows);
  for (int k = 0; k < std::ssize(sources_); ++k) {
    const SourceRange rows = RowsReached(*grid_, sources_[k]);
    for (int row = rows.first; row < rows.end; ++row)
      ranges[row] = {ranges[row].end == 0 ? k : ranges[row].first, k + 1};
  }
  const Plane<SourceRange> table = TableOf(grid_->backend(), ranges);
  Light drawn{grid_->PerCell(), grid_->PerCell()};
  grid_->backend().Run(DrawLight{view(), table.data(), across, drawn.light, drawn.open});
  return drawn;
}

Pending<ProfilePoint> Scene::SampleProfiles(const Cells& cells) const {
  Backend& backend = grid_->backend();
  const auto points = backend.New<ProfilePoint>({kProfilePoints, profiles_.size.height * kProfileBlocks});
  backend.Run(extraction::SampleProfiles{grid_->view(), cells.view(), view(), device_source_of_object_.data(),
                                         points});
  return backend.Download(points);
}

Pending<Sample> Scene::Extract(const Cells& cells, const Plane<float>& leverage) const {
  Backend& backend = grid_->backend();
  const auto samples = backend.New<Sample>({grid_->bins(), profiles_.size.height});
  backend.Run(ExtractSamples{grid_->view(), cells.view(), view(), device_source_of_object_.data(), leverage,
                             samples});
  return backend.Download(samples);
}

}  // namespace nightjar::extraction
