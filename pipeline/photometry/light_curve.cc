#include "pipeline/photometry/light_curve.h"

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/photometry/star.h"

namespace nightjar::photometry {
namespace {

struct Peak {
  Point position;
  double height;  // above the sky
};

// Highest first.
std::vector<Peak> FindPeaks(const Cutout& science, Background sky) {
  constexpr double kSigmas = 8;
  constexpr std::size_t kMostPeaks = 2000;
  std::vector<Peak> peaks;
  for (int y = science.region.y; y < science.region.top(); ++y) {
    for (int x = science.region.x; x < science.region.right(); ++x) {
      const float value = science.At(x, y);
      bool highest = value > sky.level + kSigmas * sky.scatter;
      for (int k = 0; k < 9 && highest; ++k) highest = !(science.At(x + k % 3 - 1, y + k / 3 - 1) > value);
      if (highest) peaks.push_back({{static_cast<double>(x), static_cast<double>(y)}, value - sky.level});
    }
  }
  std::sort(peaks.begin(), peaks.end(), [](const Peak& a, const Peak& b) { return a.height > b.height; });
  if (peaks.size() > kMostPeaks) peaks.resize(kMostPeaks);
  return peaks;
}

}  // namespace

std::vector<ComparisonStar> ChooseComparisons(const Cutout& science, const Cutout& flags, Point star,
                                              double fwhm) {
  constexpr std::size_t kMostStars = 10;
  constexpr double kLeastSnr = 20, kFaintNeighbour = 0.1, kSkyRadius = 150;
  const std::vector<Peak> peaks = FindPeaks(science, RingBackground(science, star, 0, kSkyRadius));
  std::vector<ComparisonStar> chosen;
  for (const Peak& peak : peaks) {
    if (chosen.size() == kMostStars) break;
    if (Distance(peak.position, star) < 2 * kFluxRadius * fwhm || Saturated(flags, peak.position, fwhm))
      continue;
    const bool crowded = std::any_of(peaks.begin(), peaks.end(), [&](const Peak& other) {
      const double distance = Distance(other.position, peak.position);
      // A lower peak within the core is only the noise on this star.
      if (&other >= &peak && distance < fwhm / 2) return false;
      return distance < (kFluxRadius + 1) * fwhm && other.height > kFaintNeighbour * peak.height;
    });
    if (crowded) continue;
    const Point centre = Centroid(science, peak.position, fwhm);
    const TotalFlux total = MeasureFlux(science, centre, fwhm, kRatioRadius);
    if (total.flux > kLeastSnr * total.error) chosen.push_back({centre, total.flux});
  }
  return chosen;
}

RelativeFlux MeasureRelativeFlux(const std::function<Image<float>(Rect)>& cut, const ComparisonStar& star,
                                 std::span<const ComparisonStar> comparisons, double fwhm) {
  const auto around = [&](Point position) {
    const Rect square = SquareAround(position, kSkyOuterRadius * fwhm);
    return Cutout{square, cut(square)};
  };
  const Cutout stamp = around(star.position);
  const double flux = MeasureFlux(stamp, star.position, fwhm).flux;
  const TotalFlux own = MeasureFlux(stamp, star.position, fwhm, kRatioRadius);
  // Dithers take comparison stars off the frame, so each frame is held against those that it shows.
  double seen = 0, expected = 0, variance = 0;
  for (const ComparisonStar& comparison : comparisons) {
    const TotalFlux total = MeasureFlux(around(comparison.position), comparison.position, fwhm, kRatioRadius);
    if (std::isfinite(total.flux))
      seen += total.flux, expected += comparison.flux, variance += std::pow(total.error, 2);
  }
  if (!(seen > 0 && star.flux > 0)) return {.flux = flux};
  const double scale = expected / seen / star.flux;
  return {flux, scale * own.flux, scale * std::hypot(own.error, own.flux * std::sqrt(variance) / seen)};
}

}  // namespace nightjar::photometry
