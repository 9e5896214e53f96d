#include "pipeline/spectra/airmass.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "pipeline/astrometry/solution.h"
#include "pipeline/geometry/barycentre.h"
#include "pipeline/response/atmosphere.h"

namespace nightjar::spectra {
namespace {

std::optional<double> AirmassIfStacked(const FrameInfo& frame, const FrameResult& result) {
  if (result.status != FrameStatus::kStacked) return std::nullopt;
  if (frame.airmass || !frame.start || !frame.pointing) return frame.airmass;
  return Airmass(*frame.middle(), *astrometry::PointingOf(frame), frame.site);
}

}  // namespace

double MeanAirmass(std::span<const StoredFrame> frames, std::span<const FrameResult> results) {
  double sum = 0, weights = 0;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    if (const std::optional<double> airmass = AirmassIfStacked(frames[k].info, results[k]))
      sum += results[k].weight * *airmass, weights += results[k].weight;
  }
  return weights > 0 ? sum / weights : NAN;
}

double ToMeanAirmass(std::span<const StoredFrame> frames, std::span<const FrameResult> results,
                     double wavelength) {
  constexpr double kLeastClear = 0.8;  // a dimmer frame may be clouded, which says nothing of the air
  const double depth = -std::log(response::Extinguished(wavelength, 1));
  double lowest = INFINITY, highest = 0, sum = 0, count = 0;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const std::optional<double> airmass = AirmassIfStacked(frames[k].info, results[k]);
    if (!airmass) continue;
    lowest = std::min(lowest, *airmass), highest = std::max(highest, *airmass);
    // The airmass at which this frame would have had a transparency of 1, as the sum has.
    if (const double transparency = results[k].quality.transparency; transparency >= kLeastClear)
      sum += *airmass + std::log(transparency) / depth, ++count;
  }
  if (count == 0 || !(depth > 0)) return 1;
  const double factor =
      std::exp(depth * (std::clamp(sum / count, lowest, highest) - MeanAirmass(frames, results)));
  return std::isfinite(factor) ? factor : 1;
}

}  // namespace nightjar::spectra
