#include "pipeline/extraction/peaks.h"

#include <algorithm>
#include <cmath>

#include "pipeline/backend/spectrum_operation.h"
#include "pipeline/base/gaussian.h"
#include "pipeline/extraction/for_each.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::extraction {
namespace {

constexpr double kFineKernel = 0.6, kNarrowKernel = 1.25, kWideKernel = 4;  // sigma, in rows
constexpr double kKnotFwhm = 3.5;                                           // a guess, until it is fitted
constexpr double kMostExcess = 4;  // of the rows' scatter over their noise, unless a bright sky explains more
constexpr int kLongSlit = 100;     // rows: enough to measure their scatter

struct Ranges {
  int first = 0, end = kSearchRanges;
};

int MiddleBin(const SlitGrid& grid, Ranges ranges) {
  return (ranges.first + ranges.end) * grid.bins() / (2 * kSearchRanges);
}

// The light along one slit. Element k is at the place SlitRows::lowest + k.
struct Cut {
  std::vector<float> light, weight;

  int size() const { return static_cast<int>(light.size()); }
  double Mean(int k) const { return k >= 0 && k < size() && weight[k] > 0 ? light[k] / weight[k] : 0; }
};

Cut CutAlong(const SlitGrid& grid, const RowLight& light, int number, Ranges ranges, double lean) {
  const SlitRows& slit = grid.rows(number);
  Cut cut{std::vector<float>(slit.count), std::vector<float>(slit.count)};
  for (int range = ranges.first; range < ranges.end; ++range) {
    const int bin = MiddleBin(grid, {range, range + 1});
    const float scale = slit.Scale(bin);
    const float start =
        slit.RowAt(bin, slit.lowest + static_cast<float>(lean) * slit.Unit(bin)) - slit.first + 0.5f;
    const RowSum* sums = &light.sums[static_cast<std::size_t>(range) * light.rows + slit.first];
    for (int k = 0; k < slit.count; ++k) {
      const float row = start + k * scale;
      if (row < 0 || row >= slit.count) continue;
      cut.light[k] += sums[static_cast<int>(row)].light, cut.weight[k] += sums[static_cast<int>(row)].weight;
    }
  }
  return cut;
}

// The weights stay inverse variances. Rows with little data of their own get none.
Cut Smoothed(const Cut& cut, double sigma) {
  const int reach = static_cast<int>(2.5 * sigma), size = cut.size();
  Cut smooth{std::vector<float>(size), std::vector<float>(size)};
  for (int offset = -reach; offset <= reach; ++offset) {
    const auto share = static_cast<float>(std::sqrt(2) * std::exp(-0.5 * offset * offset / (sigma * sigma)));
    for (int k = std::max(-offset, 0); k < std::min(size - offset, size); ++k)
      smooth.light[k] += share * cut.light[k + offset], smooth.weight[k] += share * cut.weight[k + offset];
  }
  const float least = 0.02f * *std::ranges::max_element(cut.weight);
  for (int k = 0; k < size; ++k) {
    if (cut.weight[k] <= least) smooth.light[k] = smooth.weight[k] = 0;
  }
  return smooth;
}

// Of a smoothed cut, over its formal errors. It is measured on second differences, which objects leave alone
// over most of a long slit.
double ExcessScatter(const Cut& cut, int lag) {
  std::vector<double> sizes;
  for (int k = lag; k + lag < cut.size(); k += 2) {
    if (cut.weight[k - lag] > 0 && cut.weight[k] > 0 && cut.weight[k + lag] > 0)
      sizes.push_back(std::abs(cut.Mean(k) - (cut.Mean(k - lag) + cut.Mean(k + lag)) / 2) *
                      std::sqrt(cut.weight[k]));
  }
  constexpr double kLowerThirdOfNoise = 0.431 * 1.225;
  return sizes.size() < 20 ? 1 : std::max(Quantile(std::move(sizes), 1. / 3) / kLowerThirdOfNoise, 1.);
}

// Finds the peaks of one cut.
class CutSearch {
 public:
  CutSearch(Cut cut, double kernel, double floor, double ghosts) : cut_(std::move(cut)), kernel_(kernel) {
    const Cut smooth = Smoothed(cut_, kernel);
    const bool is_long = smooth.size() >= kLongSlit;
    const double excess = is_long ? ExcessScatter(smooth, static_cast<int>(4 * kernel)) : 1;
    for (int k = 0; k < smooth.size(); ++k) height_.push_back(smooth.Mean(k));
    // A long slit shows its own errors.
    const double least = std::max(is_long ? floor / 4 : floor, ghosts);
    for (const float weight : smooth.weight) {
      const double noise = weight > 0 ? 1 / std::sqrt(weight) : INFINITY;
      // On a crowded slit, the scatter is that of the objects themselves.
      const double shown = std::min(excess * noise, std::max(kMostExcess * noise, 2 * floor));
      error_.push_back(std::sqrt(shown * shown + least * least));
    }
  }

  // Their places count from the cut's first element.
  std::vector<Peak> Above(double sigma) const {
    std::vector<Peak> peaks;
    for (int k = 1; k + 1 < cut_.size(); ++k) {
      if (!(height_[k] > sigma * error_[k] && height_[k] > height_[k - 1] && height_[k] >= height_[k + 1]))
        continue;
      const double saddle = std::max(Dip(k, -1, 150), Dip(k, 1, 150));
      if (height_[k] - saddle < 0.8 * sigma * std::hypot(error_[k], 0.01 * saddle) || IsOneRow(k)) continue;
      peaks.push_back(Measure(k));
    }
    return peaks;
  }

 private:
  // The lowest point before the next higher one, within so many rows.
  double Dip(int top, int direction, int reach) const {
    double lowest = height_[top];
    for (int k = top + direction; k >= 0 && k < cut_.size() && std::abs(k - top) < reach; k += direction) {
      if (!std::isfinite(error_[k])) continue;
      if (height_[k] > height_[top]) break;
      lowest = std::min(lowest, height_[k]);
    }
    return lowest;
  }

  bool IsOneRow(int k) const {
    return cut_.Mean(k - 1) + cut_.Mean(k + 1) < 0.25 * cut_.Mean(k) && kernel_ < 2;
  }

  // Infinite if a brighter neighbour comes first.
  double HalfWidth(int top, int direction, double base) const {
    for (int k = top + direction; k >= 0 && k < cut_.size() && height_[k] <= height_[top]; k += direction) {
      const double below = (height_[top] + base) / 2 - height_[k];
      if (below > 0) return std::abs(k - top) - below / (height_[k - direction] - height_[k]);
    }
    return INFINITY;
  }

  Peak Measure(int k) const {
    const double offset =
        (height_[k - 1] - height_[k + 1]) / (2 * (height_[k - 1] - 2 * height_[k] + height_[k + 1]));
    // A sky that was fitted with the objects in it is too high.
    const double base = std::min(std::max(Dip(k, -1, 15), Dip(k, 1, 15)) + error_[k], 0.);
    // A fainter neighbour widens one side.
    const double left = HalfWidth(k, -1, base) + offset, right = HalfWidth(k, 1, base) - offset;
    const double width = std::min({left + right, 2.3 * left, 2.3 * right});
    const double blur = kFwhmPerSigma * kernel_;
    Peak peak{.place = k + offset, .sigma = height_[k] / error_[k]};
    peak.fwhm =
        std::isfinite(width) ? std::sqrt(std::max(width * width - blur * blur, blur * blur / 4)) : kKnotFwhm;
    const int reach = static_cast<int>(1.5 * peak.fwhm + 1);
    for (int row = k - reach; row <= k + reach; ++row) peak.flux += cut_.Mean(row) - base;
    return peak;
  }

  Cut cut_;
  double kernel_;
  std::vector<double> height_, error_;
};

bool IsExplained(const Peak& peak, std::span<const Peak> known) {
  return std::ranges::any_of(known, [&](const Peak& other) {
    return other.knot_bin < 0 && std::abs(other.place - peak.place) < std::max({3., other.fwhm, peak.fwhm});
  });
}

// A bright object's scattered light and far wings set a limit, even at wavelengths where it is faint.
double GhostsOn(const SlitGrid& grid, const RowLight& light, int slit, double lean) {
  const Cut smooth = Smoothed(CutAlong(grid, light, slit, {}, lean), kNarrowKernel);
  double brightest = 0;
  for (int k = 0; k < smooth.size(); ++k) brightest = std::max(brightest, std::abs(smooth.Mean(k)));
  return 4e-4 * brightest;
}

void AddContinua(const SlitGrid& grid, const RowLight& light, int slit, const PeakSearch& search,
                 Ranges ranges, double kernel, double ghosts, std::vector<Peak>& peaks) {
  const bool is_whole = ranges.end - ranges.first == kSearchRanges;
  const std::size_t known = peaks.size();
  const CutSearch cut(CutAlong(grid, light, slit, ranges, search.lean), kernel, light.floors[slit], ghosts);
  // The further searches give noise more chances.
  for (Peak peak : cut.Above(search.sigma + (is_whole ? 0 : 1))) {
    peak.slit = slit, peak.is_whole = is_whole;
    peak.place += grid.rows(slit).lowest;
    peak.unit = grid.rows(slit).Unit(MiddleBin(grid, ranges));
    if (!IsExplained(peak, std::span(peaks).first(known))) peaks.push_back(peak);
  }
}

void AddKnots(const SlitGrid& grid, const RowLight& light, int number, const PeakSearch& search,
              std::vector<Peak>& peaks) {
  const SlitRows& slit = grid.rows(number);
  for (std::size_t start = 0; start < light.knots.size(); start += light.rows) {
    for (int row = slit.first; row < slit.first + slit.count; ++row) {
      const std::uint64_t knot = light.knots[start + row];
      const double sigma = FloatOf(static_cast<std::uint32_t>(knot >> 32));
      if (sigma < search.sigma + 1.5) continue;  // there are a thousand times as many places for one
      const int bin = static_cast<int>(knot & 0xffffffff);
      const Peak peak{
          .slit = number,
          .place = (row - slit.first + slit.lowest) / slit.Scale(bin) - search.lean * slit.Unit(bin),
          .unit = slit.Unit(bin),
          .fwhm = kKnotFwhm,
          .sigma = sigma,
          .knot_bin = bin};
      if (!IsExplained(peak, peaks)) peaks.push_back(peak);
    }
  }
}

double SharpnessAt(const SlitGrid& grid, const RowLight& light, double lean) {
  double score = 0;
  for (int slit = 0; slit < grid.slit_count(); ++slit) {
    const Cut cut = Smoothed(CutAlong(grid, light, slit, {}, lean), kNarrowKernel);
    for (int k = 3; k + 3 < cut.size(); ++k) {
      const double bump = (cut.Mean(k) - (cut.Mean(k - 3) + cut.Mean(k + 3)) / 2) * std::sqrt(cut.weight[k]);
      if (cut.light[k] > 0 && bump > 4) score += bump * bump - 16;
    }
  }
  return score;
}

}  // namespace

void RowLight::Add(const RowLight& other) {
  if (sums.empty()) rows = other.rows, sums.resize(other.sums.size()), floors = other.floors;
  for (std::size_t k = 0; k < sums.size(); ++k)
    sums[k].light += other.sums[k].light, sums[k].weight += other.sums[k].weight;
}

double RowLight::MeanWeight(const SlitGrid& grid) const {
  double weight = 0, cells = 0;
  for (const RowSum& sum : sums) weight += sum.weight;
  for (int slit = 0; slit < grid.slit_count(); ++slit) {
    const SlitShape& shape = grid.rows(slit).shape;
    cells += (grid.high(slit) - grid.low(slit)) * (shape.last_x - shape.first_x + 1);
  }
  return weight / std::max(cells, 1.);
}

RowLight MeasureRows(const SlitGrid& grid, const Cells& cells, Pending<SkyLevel> level, bool paired) {
  Backend& backend = grid.backend();
  const Size size = {grid.view().rows, kSearchRanges};
  const auto sums = backend.New<RowSum>(size);
  const auto knots = backend.Zeros<std::uint64_t>(size);
  {
    const StepScope scope(backend, Step::kRegister);
    backend.Run(SumRows{cells.value, cells.weight, sums});
    backend.Run(FindKnots{grid.view(), cells.value, cells.weight, knots});
  }
  Pending<RowSum> host_sums = backend.Download(sums);
  Pending<std::uint64_t> host_knots = backend.Download(knots);
  RowLight light{.rows = size.width};
  light.sums.assign(host_sums.Get().pixels().begin(), host_sums.Get().pixels().end());
  light.knots.assign(host_knots.Get().pixels().begin(), host_knots.Get().pixels().end());
  for (int slit = 0; slit < grid.slit_count(); ++slit) {
    std::vector<double> some;
    for (int bin = 0; bin < grid.bins(); bin += 16) some.push_back(level.Get()(bin, slit).light);
    const double sky = Median(std::move(some));
    light.floors.push_back(sky > 0 ? sky * (paired ? 5e-4 : 3e-3) : 0);
  }
  return light;
}

std::optional<double> FindLean(const SlitGrid& grid, const RowLight& light) {
  double best = SharpnessAt(grid, light, 0), lean = 0;
  const double straight = best;
  for (const double size : {1.5, 3., 5., 7., 10., 13.}) {
    for (const double trial : {-size, size}) {
      const double score = SharpnessAt(grid, light, trial);
      if (score > best && score > 1.1 * straight + 30) best = score, lean = trial;
    }
  }
  return best > 60 ? std::optional(lean) : std::nullopt;
}

std::vector<Peak> FindPeaks(const SlitGrid& grid, const RowLight& light, const PeakSearch& search) {
  const auto strongest_first = [](std::vector<Peak>& peaks) {
    std::ranges::stable_sort(peaks, std::greater(), &Peak::sigma);
  };
  std::vector<std::vector<Peak>> slits(grid.slit_count());
  ForEach(slits.size(), [&](int slit) {
    const double ghosts = GhostsOn(grid, light, slit, search.lean);
    std::vector<Peak>& peaks = slits[slit];
    // Bright objects come first and are hardly smoothed, so that close pairs stay apart.
    if (search.thorough)
      AddContinua(grid, light, slit, {2 * search.sigma, search.lean}, {}, kFineKernel, ghosts, peaks);
    AddContinua(grid, light, slit, search, {}, kNarrowKernel, ghosts, peaks);
    if (search.thorough) {
      AddContinua(grid, light, slit, search, {}, kWideKernel, ghosts, peaks);
      for (int first = 0; first < kSearchRanges; first += 2)
        AddContinua(grid, light, slit, search, {first, first + 2}, kNarrowKernel, ghosts, peaks);
    }
    AddKnots(grid, light, slit, search, peaks);
    strongest_first(peaks);
    if (peaks.size() > search.most) peaks.resize(search.most);
  });
  std::vector<Peak> all;
  for (const std::vector<Peak>& peaks : slits) all.insert(all.end(), peaks.begin(), peaks.end());
  strongest_first(all);
  return all;
}

Object ObjectAt(const SlitGrid& grid, const Peak& peak, double lean, int frames) {
  static const Profile kUsual = Profile::Moffat();
  return {.slit = peak.slit,
          .place = {{static_cast<float>(peak.place), static_cast<float>(lean)}},
          .fwhm = {{static_cast<float>(peak.fwhm)}},
          .profile = kUsual,
          .significance = peak.sigma,
          .contrast = peak.sigma / std::sqrt(2. * frames * grid.bins()),
          .has_continuum = peak.is_whole};
}

}  // namespace nightjar::extraction
