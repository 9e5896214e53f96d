#include "pipeline/spectrograph/slit_flat.h"

#include <algorithm>
#include <cmath>

#include "pipeline/backend/spectrum_operation.h"
#include "pipeline/backend/table.h"
#include "pipeline/spectrograph/bands.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace spectrograph {
namespace {

constexpr int kRunColumns = 32;

// The middle of the parabola that fits the values within `reach` (Savitzky and Golay 1964), and its share of
// one value's variance.
std::pair<double, double> LocalParabola(const std::vector<float>& values, int at, int reach) {
  const double m = reach, scale = 3 / ((4 * m * m - 1) * (2 * m + 3)), middle = 3 * m * m + 3 * m - 1;
  double sum = 0;
  for (int d = -reach; d <= reach; ++d) sum += (middle - 5 * d * d) * values[at + d];
  return {scale * sum, scale * middle};
}

// A slit's mean still holds some of its pixels' unevenness, which belongs in the flat and not in the lamp. So
// it is smoothed as widely as the lamp's own features allow.
std::vector<float> LampSpectrum(LightRow mean) {
  const std::vector<float> values = FilledValues(mean);
  const int count = static_cast<int>(values.size());
  std::vector<double> roughness;
  for (int k = 2; k + 2 < count; ++k) {
    if (values[k] > 0 && mean[k].variance < 1e-4 * values[k] * values[k])
      roughness.push_back((values[k] - (values[k - 2] + values[k + 2]) / 2) / values[k] / std::sqrt(1.5));
  }
  const double uneven = roughness.empty() ? 0 : RobustSigma(roughness, 0);
  std::vector<float> lamp = values;
  for (int k = 0; k < count; ++k) {
    const double noise = std::max<double>(uneven * values[k], std::sqrt(Or(mean[k].variance, 0)));
    double low = values[k] - 3 * noise, high = values[k] + 3 * noise;
    for (int reach = 3; reach <= 24 && k >= reach && k + reach < count; reach *= 2) {
      const auto [smooth, share] = LocalParabola(values, k, reach);
      if (smooth < low || smooth > high) break;
      lamp[k] = static_cast<float>(smooth);
      low = std::max(low, smooth - 3 * noise * std::sqrt(share));
      high = std::min(high, smooth + 3 * noise * std::sqrt(share));
    }
  }
  return lamp;
}

// For each place, the median over the runs of columns in which the lamp is bright but does not saturate.
std::vector<float> IlluminationOf(const Image<float>& ratios, LightRow mean) {
  std::vector<double> levels;
  for (int run = 0; run < ratios.width; ++run) {
    const MeanLight& middle =
        mean[std::min<std::size_t>(run * kRunColumns + kRunColumns / 2, mean.size() - 1)];
    // Saturated runs serve only if all are.
    levels.push_back(middle.saturated ? 1e-9 * middle.value : middle.value);
  }
  const double bright = 0.3 * Quantile(levels, 0.95);
  std::vector<MeanLight> profile(ratios.height);
  for (int step = 0; step < ratios.height; ++step) {
    std::vector<double> values;
    for (int run = 0; run < ratios.width; ++run) {
      if (levels[run] > bright) values.push_back(ratios(run, step));
    }
    profile[step].value = static_cast<float>(Median(values));
  }
  return FilledValues(profile);
}

// Moves a factor from the illumination to the lamp, so that the lit part averages 1.
void Normalise(const SlitShape& shape, std::vector<float>& illumination, std::vector<float>& lamp) {
  double sum = 0;
  int count = 0;
  for (int step = 0; step < std::ssize(illumination); ++step) {
    if (shape.IsLit(shape.low + step)) sum += illumination[step], ++count;
  }
  if (!(sum > 0)) return;
  const auto mean = static_cast<float>(sum / count);
  for (float& value : illumination) value /= mean;
  for (float& value : lamp) value *= mean;
}

void WriteSlitFlat(Backend& backend, const SpectralFrame& flat, SlitShape shape, LightRow mean,
                   Out<float> response) {
  std::vector<float> lamp = LampSpectrum(mean);
  const auto ratios = backend.New<float>(
      {DivideUp(flat.size().width, kRunColumns), static_cast<int>(shape.high - shape.low) + 2});
  const Plane<float> first_lamp = TableOf(backend, lamp);
  backend.Run(SpectrumOperation(MeasureIllumination{PixelsOf(flat), shape, first_lamp, kRunColumns, ratios}));
  std::vector<float> illumination = IlluminationOf(backend.Download(ratios).Get(), mean);
  Normalise(shape, illumination, lamp);
  shape.first_x = std::max(shape.first_x, 0), shape.last_x = std::min(shape.last_x, response.width - 1);
  shape.first_y = std::max(shape.first_y, 0), shape.last_y = std::min(shape.last_y, response.height - 1);
  const Plane<float> lamp_table = TableOf(backend, lamp), illumination_table = TableOf(backend, illumination);
  backend.Run(
      SpectrumOperation(NormaliseSlitFlat{PixelsOf(flat), shape, lamp_table, illumination_table, response}));
}

}  // namespace
}  // namespace spectrograph

Plane<float> MakeSlitFlat(Backend& backend, const SpectralFrame& flat, std::span<const SlitShape> shapes) {
  Plane<float> response = backend.New<float>(flat.size());
  backend.Run(SpectrumOperation(BlankSlitFlat{response}));
  if (shapes.empty()) return response;
  const spectrograph::Bands bands(backend, shapes);
  const Image<MeanLight> means = backend.Download(bands.Mean(bands.Rectify(flat))).Get();
  for (int k = 0; k < means.height; ++k)
    spectrograph::WriteSlitFlat(backend, flat, shapes[k], spectrograph::RowOf(means, k), response);
  return response;
}

}  // namespace nightjar
