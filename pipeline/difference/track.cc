#include "pipeline/difference/track.h"

#include <algorithm>

#include "pipeline/geometry/measures.h"

namespace nightjar::difference {

Track::Track(std::span<const Sighting> seen) {
  double total = 0, lever = 0;
  std::vector<Flux> fluxes;
  for (const Sighting& one : seen) {
    const double weight = 1 / (one.peak_error * one.peak_error);
    total += weight, mjd_ += weight * one.mjd, at_.x += weight * one.peak.x, at_.y += weight * one.peak.y;
    fluxes.push_back(one.peak_flux);
  }
  mjd_ /= total, at_ = {at_.x / total, at_.y / total}, flux_ = MeanOf(fluxes);
  for (const Sighting& one : seen) {
    const double arm = (one.mjd - mjd_) / (one.peak_error * one.peak_error);
    lever += arm * (one.mjd - mjd_), rate_.x += arm * (one.peak.x - at_.x),
        rate_.y += arm * (one.peak.y - at_.y);
  }
  rate_ = {rate_.x / lever, rate_.y / lever}, rate_error_ = 1 / std::sqrt(lever);
  const auto [first, last] = std::ranges::minmax(seen, {}, &Sighting::mjd);
  days_ = last.mjd - first.mjd;
}

double Track::SigmasOff(const Sighting& one) const {
  return Distance(one.peak, At(one.mjd)) / std::hypot(one.peak_error, rate_error_ * (one.mjd - mjd_));
}

bool Track::Moves(const Match& match) const {
  const double speed = std::hypot(rate_.x, rate_.y);
  return speed > 6 * rate_error_ && speed * days_ > 0.4 * match.fwhm();
}

Flux MeanOf(std::span<const Flux> fluxes) {
  double sum = 0, total = 0;
  for (const Flux flux : fluxes)
    sum += flux.value / (flux.error * flux.error), total += 1 / (flux.error * flux.error);
  return {sum / total, 1 / std::sqrt(total)};
}

double DistanceFromLine(Point place, Point through, Point direction) {
  return std::abs((place.x - through.x) * direction.y - (place.y - through.y) * direction.x) /
         std::hypot(direction.x, direction.y);
}

}  // namespace nightjar::difference
