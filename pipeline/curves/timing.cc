#include "pipeline/curves/timing.h"

#include <fmt/core.h>

#include <algorithm>

namespace nightjar::curves {

Timing::Timing(const Photometry& photometry, const StackSky& sky) : photometry_(photometry), sky_(sky) {
  for (const MeasuredFrame& frame : photometry.frames) {
    vantages_.push_back(frame.middle ? std::optional(Vantage(*frame.middle, frame.site)) : std::nullopt);
    if (!pointing_ && frame.stacked) pointing_ = frame.pointing;
  }
}

std::optional<SkyPosition> Timing::PositionOf(std::size_t star) const {
  if (!sky_.wcs) return std::nullopt;
  const Point place = photometry_.stars[star].position;
  return ToIcrs(sky_.wcs->ToSky(sky_.distortion ? (*sky_.distortion)(place) : place), *sky_.wcs);
}

std::vector<Timing::Moment> Timing::MomentsOf(std::size_t star) const {
  const std::optional<SkyPosition> position = sky_.wcs ? PositionOf(star) : pointing_;
  std::vector<Moment> moments;
  for (std::size_t k = 0; k < vantages_.size(); ++k) {
    Moment& moment = moments.emplace_back(Moment{.airmass = photometry_.frames[k].airmass.value_or(NAN)});
    const std::optional<Vantage>& vantage = vantages_[k];
    if (!vantage) continue;
    moment.bjd_tdb = position ? vantage->BarycentricJulianDate(*position) : vantage->JulianDateTdb();
    if (position) moment.airmass = vantage->Airmass(*position).value_or(moment.airmass);
  }
  return moments;
}

std::vector<std::string> Timing::Warnings() const {
  std::vector<std::string> warnings;
  const auto untimed = std::ranges::count_if(vantages_, [](const auto& vantage) { return !vantage; });
  if (untimed > 0) {
    warnings.push_back(fmt::format(
        "{} of {} frames have no start time, so their points have no BJD_TDB: a profile's keywords.date can "
        "name its keyword",
        untimed, vantages_.size()));
  }
  if (!barycentric() && untimed < std::ssize(vantages_)) {
    warnings.emplace_back(
        "the field's place on the sky is unknown, so the light curves' BJD_TDB is JD_TDB, up to 8.3 minutes "
        "off: give a --catalog, or an --instrument profile with values.ra and values.dec");
  }
  return warnings;
}

}  // namespace nightjar::curves
