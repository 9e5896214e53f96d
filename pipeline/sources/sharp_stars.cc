#include "pipeline/sources/sharp_stars.h"

#include <algorithm>
#include <vector>

#include "pipeline/sources/shape.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

constexpr double kSharpVariance = 0.8, kWideVariance = 1.3;  // px^2: FWHMs of 2.1 and 2.7 px

// The pixels around one cell's peak, by their offsets from it.
class Stamp {
 public:
  static constexpr int kHalf = CutStamps::kHalf;

  Stamp(const Image<float>& stamps, int cell) : stamps_(stamps), middle_(cell * CutStamps::kSide + kHalf) {}

  double operator()(int x, int y) const { return stamps_(kHalf + x, middle_ + y); }

  // Calls `visit(x, y, value)` on the measured pixels within `reach` of the peak on each axis.
  template <class Visit>
  void ForEach(int reach, Visit visit) const {
    for (int y = -reach; y <= reach; ++y) {
      for (int x = -reach; x <= reach; ++x) {
        if (std::isfinite((*this)(x, y))) visit(x, y, (*this)(x, y));
      }
    }
  }

 private:
  const Image<float>& stamps_;
  int middle_;
};

// Even a star of 0.8 px lights its neighbours both across and along, and a track or a hot pixel does not. Its
// width on an axis depends on where it falls within its pixel.
bool IsRound(const MeasuredStar& star) {
  const auto [minor, major] = AxesOf(star);
  return minor > 0.06 && major < 2.2 * minor + 0.15;
}

// Moments under a fixed window, which is wide enough not to pull the centre to that of a pixel. The position
// is relative to the peak.
std::optional<MeasuredStar> MeasureSharpSource(const Stamp& stamp) {
  constexpr double kWindow = 1.44;  // px^2
  std::vector<double> outskirts;
  Point centre;
  double highest = 0;
  stamp.ForEach(Stamp::kHalf, [&](int x, int y, double value) {
    if (x * x + y * y > 30) outskirts.push_back(value);
    if (std::max(std::abs(x), std::abs(y)) <= 1 && value > highest)
      highest = value, centre = {1.0 * x, 1.0 * y};
  });
  for (int k = 0; k < 9; ++k) {
    if (!std::isfinite(stamp(static_cast<int>(centre.x) + k % 3 - 1, static_cast<int>(centre.y) + k / 3 - 1)))
      return std::nullopt;
  }
  const double sky = Median(std::move(outskirts));
  double sum = 0, xx = 0, xy = 0, yy = 0;
  for (int round = 0; round < 6; ++round) {
    Point offset;
    sum = xx = xy = yy = 0;
    stamp.ForEach(4, [&](int x, int y, double value) {
      const double dx = x - centre.x, dy = y - centre.y;
      const double w = (value - sky) * std::exp(-0.5 * (dx * dx + dy * dy) / kWindow);
      sum += w, offset.x += w * dx, offset.y += w * dy, xx += w * dx * dx, xy += w * dx * dy,
          yy += w * dy * dy;
    });
    if (!(sum > 0)) return std::nullopt;
    centre = {centre.x + offset.x / sum, centre.y + offset.y / sum};
  }
  // The window narrows a covariance C to M = (1 / C + 1 / kWindow)^-1, which this undoes.
  xx /= sum, xy /= sum, yy /= sum;
  const double cross = (xx * yy - xy * xy) / kWindow, kept = 1 - (xx + yy - cross) / kWindow;
  if (!(std::max(xx, yy) < kWindow && kept > 0.1) || std::max(std::abs(centre.x), std::abs(centre.y)) > 2)
    return std::nullopt;
  MeasuredStar star{.x = static_cast<float>(centre.x),
                    .y = static_cast<float>(centre.y),
                    .xx = static_cast<float>((xx - cross) / kept),
                    .xy = static_cast<float>(xy / kept),
                    .yy = static_cast<float>((yy - cross) / kept),
                    .core = static_cast<float>(sum / std::sqrt(kept))};
  const double radius = MeasureStars::ApertureRadius({});  // the smallest, which such stars get there too
  double flux = 0;
  stamp.ForEach(Stamp::kHalf, [&](int x, int y, double value) {
    flux += std::clamp(radius + 0.5 - std::hypot(x - centre.x, y - centre.y), 0.0, 1.0) * (value - sky);
  });
  star.flux = static_cast<float>(flux);
  return star;
}

}  // namespace

bool MayHaveSharpStars(const Image<MeasuredStar>& measured, const StarList& stars) {
  int whole = 0, struck = 0;
  for (const MeasuredStar& star : measured.pixels()) {
    if (star.flux > 0 && !star.saturated) ++(star.struck ? struck : whole);
  }
  // What is left of such stars is nothing, or narrow, or a ring around a flagged core.
  return whole < 8 || stars.fwhm < 1.8 || 4 * struck > whole;
}

Plane<float> WithHits(Backend& backend, In<float> calibrated, In<float> sky_free, In<Flags> flags) {
  const StepScope step(backend, Step::kRegister);
  auto with_hits = backend.New<float>(sky_free.size());
  backend.Run(Paste<float>{sky_free, 0, 0, with_hits});
  backend.Run(PutBackHits{calibrated, sky_free, flags, with_hits});
  return with_hits;
}

std::optional<Image<MeasuredStar>> FindSharpStars(Backend& backend, In<float> with_hits, In<Flags> flags,
                                                  double threshold) {
  const StepScope step(backend, Step::kRegister);
  const Plane<CellPeak> peaks = FindCellPeaks(backend, with_hits, 0, threshold);
  const int cells = static_cast<int>(peaks.size.area());
  const auto by_moments = backend.New<MeasuredStar>(peaks.size);
  const auto cut = backend.New<float>({CutStamps::kSide, CutStamps::kSide * cells});
  backend.Run(MeasureStars{with_hits, flags, peaks.data(), cells, by_moments.data()});
  backend.Run(CutStamps{with_hits, flags, peaks.data(), cut});
  Pending<CellPeak> pending_peaks = backend.Download(peaks);
  Pending<MeasuredStar> pending_stars = backend.Download(by_moments);
  const Image<float> stamps = backend.Download(cut).Get();
  const Image<CellPeak> places = pending_peaks.Get();
  Image<MeasuredStar> stars = pending_stars.Get();

  int sharp = 0, thin = 0, wide = 0;
  for (int cell = 0; cell < cells; ++cell) {
    const CellPeak peak = places.pixels()[cell];
    MeasuredStar& star = stars.pixels()[cell];
    if (peak.key == 0 || star.saturated) continue;
    if (!(star.flux > 0 && AxesOf(star).first > 1.3 * MeasureStars::kLeastVariance)) {
      // Frames of one stack may differ in which search they keep, and their fluxes must not.
      const double flux = star.flux > 0 ? NetFluxOf(star) : 0;
      star.flux = 0;
      const std::optional<MeasuredStar> source = MeasureSharpSource({stamps, cell});
      if (!source) continue;
      thin += IsRound(*source) ? 0 : 1;
      if (!IsRound(*source) || VarianceOf(*source) > kWideVariance) continue;
      star = *source, star.peaks = peak.peaks;
      if (flux > 0) star.flux = static_cast<float>(flux);
      star.x += static_cast<float>(peak.x(with_hits.width)),
          star.y += static_cast<float>(peak.y(with_hits.width));
    }
    sharp += VarianceOf(star) < kSharpVariance ? 1 : 0;
    wide += VarianceOf(star) > kWideVariance ? 1 : 0;
  }
  // Some hits are round, so each thin one calls for more. A few wide sources may be the only true stars.
  const int least = std::max(3 + std::min(4 * wide + thin / 2, 17 + thin / 5), wide);
  return sharp >= least ? std::optional(std::move(stars)) : std::nullopt;
}

bool ShowsMoreStars(const Image<MeasuredStar>& second, const Image<MeasuredStar>& first) {
  const auto now =
      std::ranges::count_if(second.pixels(), [](const MeasuredStar& star) { return star.flux > 0; });
  const auto before = std::ranges::count_if(
      first.pixels(), [](const MeasuredStar& star) { return star.flux > 0 && !star.struck; });
  return 4 * now > 5 * before;
}

}  // namespace nightjar
