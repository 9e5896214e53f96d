#include "pipeline/detector/noise_warning.h"

#include <fmt/core.h>

namespace nightjar {

std::string NoiseWarning(const DetectorModel& detector, double ratio) {
  const ValueMeaning& values = detector.values;
  const double misfit = std::abs(std::log(ratio));
  if (!values.counts) return "";
  if (!detector.knows_gain) return "the gain is unknown: the variance is scaled to the sky's measured noise";
  if (detector.measured_read_noise && misfit < std::log(1.25)) return "";
  std::string warning =
      detector.knows_read_noise || detector.measured_read_noise
          ? fmt::format(
                "the sky is {} than gain and read noise predict: the variance is matched to its "
                "measured noise",
                ratio > 1 ? "noisier" : "quieter")
          : "the read noise is unknown: the variance is matched to the sky's measured noise";
  if (misfit > std::log(1.25) && !values.gain_card.empty())
    warning += fmt::format("; {}: if that is not the gain in e/ADU, set detector.gain", values.gain_card);
  if (misfit < std::log(1.6)) return warning;
  if (values.doubted_average > 1 && ratio > 1) {
    warning += fmt::format(
        "; {}, taken as averaged: if the camera sums, fluxes are {} times too high, and a profile should "
        "name "
        "it under keywords.coadds, with keywords.averaged_coadds = []",
        values.coadds_card, values.doubted_average);
  } else if (!values.coadds_card.empty() && ratio < 1) {
    warning += fmt::format(
        "; {}: if the camera averages these and they are taken as summed, fluxes are too low, and a profile "
        "should name it under keywords.averaged_coadds",
        values.coadds_card);
  }
  return warning;
}

}  // namespace nightjar
