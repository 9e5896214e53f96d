#include "pipeline/spectrograph/peaks.h"

#include <algorithm>
#include <cmath>

#include "pipeline/base/gaussian.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::spectrograph {
namespace {

constexpr double kPeakSigmas = 5;
// The share of a spectrum's light by which uneven pixels may leave it wrong.
constexpr double kUnevenness = 0.004;
// The same of the light under a line, which has faint lines of its own.
constexpr double kConfusion = 0.02;
constexpr double kNarrowestLine = 1.5, kWidestLine = 40;  // pixels

struct Summit {
  int at = 0;
  float height = 0;
  int saturated = 0;  // pixels
  float base = 0;
};

double VarianceOf(const MeanLight& light) {
  return light.variance + kUnevenness * kUnevenness * light.value * light.value;
}

std::vector<float> Smoothed(const std::vector<float>& values, double sigma) {
  const int reach = static_cast<int>(std::ceil(2.5 * sigma)), count = static_cast<int>(values.size());
  std::vector<float> padded(reach, values.front()), smooth(count);
  padded.insert(padded.end(), values.begin(), values.end());
  padded.insert(padded.end(), reach, values.back());
  for (int d = -reach; d <= reach; ++d) {
    const auto weight =
        static_cast<float>(std::exp(-0.5 * d * d / (sigma * sigma)) / (sigma * std::sqrt(2 * M_PI)));
    for (int k = 0; k < count; ++k) smooth[k] += weight * padded[k + reach + d];
  }
  return smooth;
}

// The lowest value within `reach` on one side, before the spectrum climbs above the summit.
float FootOf(const std::vector<float>& values, int at, int direction, int reach) {
  float lowest = values[at];
  for (int k = at + direction; k >= 0 && k < std::ssize(values) && std::abs(k - at) <= reach;
       k += direction) {
    if (values[k] > values[at]) break;
    lowest = std::min(lowest, values[k]);
  }
  return lowest;
}

// The significant local maxima, the highest first. A saturated line is one, in the middle of its plateau.
std::vector<Summit> FindSummits(LightRow spectrum, const std::vector<float>& values, double width) {
  const double sigma = SmoothingFor(width);
  const std::vector<float> smooth = Smoothed(values, sigma);
  const int count = static_cast<int>(values.size()), reach = static_cast<int>(std::ceil(2 * width));
  std::vector<Summit> summits;
  for (int k = 1; k + 1 < count; ++k) {
    if (spectrum[k].saturated) {
      const int first = k;
      while (k + 2 < count && spectrum[k + 1].saturated) ++k;
      summits.push_back({(first + k) / 2, values[(first + k) / 2], k - first + 1});
    } else if (smooth[k] > smooth[k - 1] && smooth[k] >= smooth[k + 1]) {
      const float left = FootOf(smooth, k, -1, reach), right = FootOf(smooth, k, 1, reach);
      const double rise = smooth[k] - std::max(left, right);
      // The variance of the difference of two smoothed values.
      const double variance = VarianceOf(spectrum[k]) / (sigma * std::sqrt(M_PI));
      if (rise * rise > kPeakSigmas * kPeakSigmas * variance)
        summits.push_back({k, smooth[k] - (left + right) / 2, 0, (left + right) / 2});
    }
  }
  std::ranges::stable_sort(summits, std::greater(), &Summit::height);
  return summits;
}

// NaN where a neighbour keeps the line from falling to half.
double FullWidthOf(const std::vector<float>& values, int at) {
  const int count = static_cast<int>(values.size()), reach = static_cast<int>(kWidestLine);
  const float base =
      *std::min_element(&values[std::max(at - reach, 0)], &values[std::min(at + reach, count - 1)]);
  const float half = (values[at] + base) / 2;
  double width = 0;
  for (const int direction : {-1, 1}) {
    int k = at;
    for (; values[k] > half; k += direction) {
      if (k == 0 || k == count - 1 || std::abs(k - at) > reach) return NAN;
    }
    if (k == at) return NAN;
    width += std::abs(k - at) - (half - values[k]) / (values[k - direction] - values[k]);
  }
  return width;
}

// Blends are wider than single lines, so a low quantile of the strong lines' widths.
double UsualWidth(const std::vector<float>& values, const std::vector<Summit>& summits) {
  std::vector<double> widths;
  float highest = 0;
  for (const Summit& summit : summits) {
    if (summit.saturated > 0) continue;
    highest = std::max(highest, summit.height);
    if (widths.size() == 12 || summit.height < 0.1f * highest) break;
    widths.push_back(FullWidthOf(values, summit.at));
  }
  return Quantile(widths, 0.35);
}

}  // namespace

double SmoothingFor(double width) {
  return std::max(0.9, 0.85 * width / kFwhmPerSigma);
}

std::optional<Peak> CentreOn(LightRow spectrum, double start, double width) {
  const double sigma = SmoothingFor(width), reach = 4 * sigma;
  if (!(start - 2 * sigma > 0 && start + 2 * sigma < static_cast<double>(spectrum.size()) - 1)) return {};
  const int first = std::max(static_cast<int>(std::ceil(start - reach)), 0);
  const int last = std::min(static_cast<int>(start + reach), static_cast<int>(spectrum.size()) - 1);
  float base = kInfinity;
  for (int k = first; k <= last; ++k) {
    if (IsDefined(spectrum[k].value)) {
      base = std::min(base, spectrum[k].value);
    } else if (std::abs(k - start) < 3 * sigma) {
      return {};
    }
  }
  Peak peak{.p = start};
  const double inverse = 1 / (sigma * sigma), ratio_step = std::exp(-inverse);
  for (int round = 0; round < 10; ++round) {
    double slope = 0, curvature = 0, variance = 0, d = first - peak.p;
    // The Gaussian by recurrence, since this is the inner loop of the live path.
    double weight = std::exp(-0.5 * d * d * inverse), ratio = std::exp(-(d + 0.5) * inverse);
    for (int k = first; k <= last; ++k, d += 1, weight *= ratio, ratio *= ratio_step) {
      if (!IsDefined(spectrum[k].value)) continue;
      const double light = (spectrum[k].value - base) * weight;
      slope += light * d;
      curvature += light * (1 - d * d * inverse);
      variance += VarianceOf(spectrum[k]) * d * d * weight * weight;
    }
    const double move = curvature > 0 ? std::clamp(slope / curvature, -sigma / 2, sigma / 2)
                                      : std::copysign(sigma / 2, slope);
    peak.p += move;
    if (!(std::abs(peak.p - start) < 1.5 * sigma)) return {};
    if (std::abs(move) < 0.01) {
      const MeanLight& top = spectrum[std::lround(peak.p)];
      return Peak{peak.p, std::sqrt(variance) / curvature, top.value - base, top.saturated != 0};
    }
  }
  return {};
}

Peaks FindPeaks(LightRow spectrum, int most, double width) {
  const std::vector<float> values = FilledValues(spectrum);
  std::vector<Summit> summits = FindSummits(spectrum, values, width);
  // The flat tops of a wide slit's lines show only to a wider filter.
  if (summits.empty() && 4 * width < kWidestLine) return FindPeaks(spectrum, most, 4 * width);
  Peaks found{.peaks = {}, .width = width};
  if (const double usual = UsualWidth(values, summits); std::isfinite(usual)) {
    found.width = std::clamp(usual, kNarrowestLine, kWidestLine);
    if (std::abs(found.width / width - 1) > 0.25) summits = FindSummits(spectrum, values, found.width);
  }
  for (const Summit& summit : summits) {
    if (std::ssize(found.peaks) == most) break;
    std::optional<Peak> peak = CentreOn(spectrum, summit.at, found.width + summit.saturated);
    if (!peak || std::ranges::any_of(found.peaks, [&](const Peak& other) {
          return std::abs(other.p - peak->p) < found.width / 2;
        })) {
      continue;
    }
    peak->height = summit.height;
    peak->saturated = summit.saturated > 0;
    peak->emission = summit.height > summit.base / 3;
    peak->error = std::hypot(peak->error, kConfusion * found.width * summit.base / summit.height);
    if (peak->saturated) peak->error = std::hypot(peak->error, 0.05 * (found.width + summit.saturated));
    found.peaks.push_back(*peak);
  }
  return found;
}

}  // namespace nightjar::spectrograph
