#include "pipeline/calibration/noise_evidence.h"

#include <fmt/core.h>

#include "pipeline/calibration/matching.h"

namespace nightjar {

void JudgeGain(double measured, const DetectorModel& detector, Master& flat) {
  const ValueMeaning& values = detector.values;
  const double stated = 1 / detector.shot_variance;
  const auto fits = [&](double gain) { return std::abs(std::log(measured / gain)) < std::log(1.3); };
  flat.measured_gain = measured;
  if (!detector.knows_gain) {
    flat.flat_gain = measured;
  } else if (fits(stated)) {
    if (values.doubted_average > 1) flat.sums_coadds = false;
  } else if (fits(stated * values.other_gain_factor)) {
    flat.flat_gain = stated * values.other_gain_factor;
  } else if (fits(stated / values.doubted_average)) {
    flat.sums_coadds = true;
    flat.measured_gain = measured * values.doubted_average;
  } else {
    flat.flat_gain = measured;
    std::string warning = fmt::format(
        "the header's gain is {:.3g} e/ADU, but the flats give {:.2g}, which the variance uses "
        "unless detector.gain is set",
        stated, measured);
    if (values.gain_may_be_setting) warning += fmt::format(" ({}, perhaps a setting)", values.gain_card);
    if (!values.coadds_card.empty())
      warning += fmt::format("; {}, so check too whether coadds are summed or averaged", values.coadds_card);
    flat.warnings.push_back(std::move(warning));
  }
}

void AddNoiseEvidence(const Master* bias, const Master* dark, const Master* flat, const FrameInfo& frame,
                      CalibrationSet& set) {
  NoiseEvidence& evidence = set.planes.evidence;
  evidence.lone_flat = flat && flat->frames.size() == 1 && !flat->info.is_master;
  if (flat && flat->measured_gain) {
    evidence.flat_setting = flat->info.gain_setting;
    evidence.gain_measured = true;
    evidence.sums_coadds = flat->sums_coadds;
    evidence.flats_doubted = flat->values.doubted_average > 1 && !flat->sums_coadds;
    set.history.push_back(fmt::format("gain measured from the flats: {:.3g} e/ADU", *flat->measured_gain));
  }
  const Master* const lowest = bias ? bias : dark;
  if (!lowest) return;
  evidence.has_offset = true;
  evidence.raw_offset = !lowest->info.is_master && lowest->values.step > 0;
  evidence.doubted_average = (dark ? dark : bias)->values.doubted_average;
  set.planes.holds_added_pedestal =
      lowest->info.is_master && lowest->values.pedestal == 0 && frame.applied == AppliedCalibration{};
  // A dark that is scaled, or of another length, has another current's noise.
  if (!(lowest->frame_variance > 0) ||
      (!bias && (dark->info.applied.bias || !HaveSameExposure(dark->info, frame))))
    return;
  evidence.unlit_setting = lowest->info.gain_setting, evidence.unlit_mode = lowest->info.read_mode;
  evidence.from_biases = bias != nullptr;
  // Frames whose coadds are in doubt tell nothing of frames with another count.
  if (lowest->values.doubted_average != evidence.doubted_average ||
      (evidence.doubted_average > 1 && lowest->info.coadds != frame.coadds))
    return;
  evidence.unlit_variance = lowest->frame_variance * frame.coadds / lowest->info.coadds;
  set.history.push_back(fmt::format("noise measured from the {}: {:.3g} ADU", bias ? "biases" : "darks",
                                    std::sqrt(lowest->frame_variance)));
}

}  // namespace nightjar
